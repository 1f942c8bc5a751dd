"""The configurations of `fast.x`."""

from bittrue.errors import InputError
from bittrue.hls.flow import Core, dslx

#: In the order of the constant PROFILE.
PROFILES = ("opencv", "sad", "sad8")
LANES = (1, 4, 8, 16)
DEFAULT_LANES = 8
# `sad8` is held to a clock rate. More stages would slow the simulation of the others for nothing.
# MAX_STAGES in rtl/fast.sv is the limit.
_STAGES = {"opencv": 8, "sad": 8, "sad8": 10}


def core(profile: str = "opencv", lanes: int = DEFAULT_LANES) -> Core:
    if profile not in PROFILES:
        raise InputError(f"unknown FAST profile {profile!r}; choose from {', '.join(PROFILES)}")
    if lanes not in LANES:
        raise InputError(f"FAST has 1, 4, 8 or 16 lanes, not {lanes}")
    return Core(
        kernel="fast",
        variant=f"{profile}_x{lanes}",
        source=dslx("fast", PROFILE=PROFILES.index(profile), LANES=lanes),
        proc="Fast",
        stages=_STAGES[profile],
        module="fast_core",
        rams=("lines", "history"),
        together=(
            ("lines_read:recv", "lines_write:send"),
            ("history_read:recv", "history_write:send"),
        ),
    )
