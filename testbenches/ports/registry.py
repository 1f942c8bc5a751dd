"""Finds the port kinds: every subclass of `PortKind` in a module of this folder."""

import functools
import importlib
import pkgutil
from collections.abc import Iterator
from typing import TypeVar

from bittrue.errors import InputError
from bittrue.testbenches import ports
from bittrue.testbenches.design.export import Binding, Export, Interface
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.kind import NativePort, PortKind
from bittrue.testbenches.ports.transfers import Needs, Output, Plan

_Kind = TypeVar("_Kind", bound=PortKind)


@functools.cache
def port_kinds() -> tuple[type[PortKind], ...]:
    for module in pkgutil.iter_modules(ports.__path__):
        importlib.import_module(f"{ports.__name__}.{module.name}")
    return tuple(sorted(PortKind.__subclasses__(), key=lambda kind: (kind.order, kind.__name__)))


class Ports:
    """One device's ports, by kind."""

    def __init__(self, export: Export, options: Options) -> None:
        self.export, self.options = export, options
        self._kinds = {kind: kind(export, options) for kind in port_kinds()}
        self._by_binding = {name: kind for kind in self for name in kind.bindings}

    def __iter__(self) -> Iterator[PortKind]:
        return iter(self._kinds.values())

    @functools.cached_property
    def in_use(self) -> tuple[PortKind, ...]:
        """The kinds that have a part in this device's calls."""
        ways = {way.kind for a in self.export.arguments for way in (a.way_in, a.way_out) if way}
        protocols = {interface.protocol for interface in self.export.interfaces.values()}
        return tuple(
            kind
            for kind in self
            if ways.intersection(kind.bindings)
            or protocols.intersection(kind.protocols)
            or any(True for _ in kind.other_native_ports())
        )

    def __getitem__(self, kind: type[_Kind]) -> _Kind:
        found = self._kinds[kind]
        assert isinstance(found, kind)
        return found

    def serving(self, interface: Interface) -> PortKind:
        for kind in self:
            if interface.protocol in kind.protocols:
                return kind
        raise InputError(f"{interface.name} is an unknown kind of port: {interface.protocol!r}")

    def carrying(self, way: Binding) -> PortKind:
        if way.kind not in self._by_binding:
            raise InputError(f"{way.where} is an unknown kind of port: {way.kind!r}")
        return self._by_binding[way.kind]

    def giving(self, output: Output) -> PortKind:
        return self.carrying(output.way) if output.way else self._by_binding["base_zero"]

    def native_ports(self) -> Iterator[NativePort]:
        """They draw their stalls in this order, so it is part of what a seed means."""
        for interface in self.export.interfaces.values():
            yield from self.serving(interface).native_ports(interface)
        for kind in self:
            yield from kind.other_native_ports()

    def needs(self, earlier: Plan, later: Plan) -> Needs:
        needs = Needs.NOTHING
        for kind in self.in_use:
            needs |= kind.needs(earlier, later)
        return needs
