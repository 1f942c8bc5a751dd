"""Copies of records, for the paths that every call takes."""

from typing import Any, TypeVar

_Record = TypeVar("_Record")


def changed(record: _Record, **fields: Any) -> _Record:
    """As `dataclasses.replace` but far quicker, for a record that checks and caches nothing."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **fields)
    return copy
