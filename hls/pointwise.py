"""The one configuration of `pointwise.x`."""

from bittrue.hls.flow import Core, dslx

LANES, DRAIN_LANES = 64, 4
MAX_IN_CHANNELS, MAX_OUT_CHANNELS = 1280, 65_535
MAX_PIXELS = (1 << 24) - 1


def core() -> Core:
    return Core(
        kernel="pointwise",
        variant=f"x{LANES}",
        source=dslx("pointwise"),
        proc="Pointwise",
        stages=8,
        module="pointwise_core",
        rams=("tiles",),
        together=(("tiles_write:send", "tiles_address:send"),),
        imports=tuple((name, dslx(name)) for name in ("dma", "requant")),
    )
