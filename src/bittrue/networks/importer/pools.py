"""Finds the window of each operator that pools, for a reader that then adds the layer."""

from collections.abc import Callable

from bittrue.errors import InputError
from bittrue.golden._shapes import Window
from bittrue.networks.importer import windows
from bittrue.networks.importer.operators import Operator, Step, reads
from bittrue.networks.importer.tensor import Padding, Tensor

_ATTRIBUTES = f"{windows.ATTRIBUTES} ceil_mode"


def register(add: Callable[[Step, Tensor, Window], Tensor], table: dict[str, Operator]) -> None:
    @reads("MaxPool", f"{_ATTRIBUTES} storage_order", after_pad=True, table=table)
    @reads("AveragePool", f"{_ATTRIBUTES} count_include_pad", after_pad=True, table=table)
    @windows.also_in_1d
    def pool(step: Step) -> Tensor:
        x = step.tensor()
        step.builder.image(step.node, x)
        return add(step, x, windows.window_of(step, x, step.get("kernel_shape")))

    @reads("GlobalAveragePool GlobalMaxPool", table=table)
    @windows.also_in_1d
    def global_pool(step: Step) -> Tensor:
        x = step.tensor()
        return add(step, x, Window(step.builder.image(step.node, x)[1:]))

    @reads("ReduceMean ReduceMax", "axes keepdims noop_with_empty_axes", table=table)
    def reduce(step: Step) -> Tensor:
        x, rank = step.tensor(), len(step.tensor().dims)
        axes = sorted(step.axes(step.integers(1, "axes") or [], rank + 1))
        if rank not in (2, 3) or axes not in (list(range(1, rank)), list(range(rank - 1))):
            raise step.refused("it is supported only over all the rows and columns of an image")
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.dims))
        x = x.transposed((rank - 1, *axes)) if 0 in axes else x
        x = x if rank == 3 else x.reshaped((x.dims[0], 1, x.dims[1]))
        y = add(step, x, Window(step.builder.image(step.node, x)[1:]))
        return y.reshaped(kept if step.get("keepdims", 1) else y.dims[:1])


def zeros_could_win(step: Step, padding: Padding) -> InputError:
    return padding.node.refused(
        f"its zeros could win the maximum in {step.node}, which is not supported. Pad after a "
        "ReLU, or use the pool's own padding."
    )
