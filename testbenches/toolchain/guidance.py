"""A build that the compiler has optimised by a profile of the device's own run.

It costs about three builds, and makes some designs half as fast again and others slower. So it is
made only for a run that is already long, and kept only if it measures faster.
"""

from collections.abc import Callable
from pathlib import Path

from bittrue._cache import cached, is_whole
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.toolchain import builds, compiler

_LEAST_RUN_SECONDS = 120
_BUILDS_IN_RUN = 20
_WITH_PROFILE = ("-fprofile-partial-training",)  # What the profile missed is optimised as usual.


def worthwhile_seconds(export: Export) -> float | None:
    """Return how long a run must have been to repay the build. None if it has been tried."""
    build = builds.DeviceBuild(export)
    if is_whole(build.guided_folder) or not compiler.accepts(_WITH_PROFILE):
        return None
    return max(_LEAST_RUN_SECONDS, _BUILDS_IN_RUN * build.seconds())


def try_guided_build(
    export: Export, train: Callable[[Path], object], is_faster: Callable[[Path], bool]
) -> None:
    """Each function is given a library. From now on, `device_library` returns the faster one."""
    build = builds.DeviceBuild(export)

    def fill(folder: Path) -> None:
        # The compiler finds a profile by the path of its object file, so one folder has both.
        profile = folder / "profile"
        train(build.write(folder, (f"-fprofile-generate={profile}", "-DBITTRUE_PROFILED")))
        library = build.write(folder, (f"-fprofile-use={profile}", *_WITH_PROFILE))
        if not is_faster(library):
            library.unlink()

    cached("builds", build.guided_key, fill)
