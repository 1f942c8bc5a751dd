"""An edge detector: smoothing, Sobel gradients, thinning, and two thresholds."""

import halide as hl

x, y = hl.Var("x"), hl.Var("y")
image = hl.ImageParam(hl.UInt(8), 2, "image")
weak = hl.Param(hl.UInt(16), "weak", 50)
strong = hl.Param(hl.UInt(16), "strong", 120)
edged = hl.BoundaryConditions.repeat_edge(image)
window = hl.RDom([(-1, 3), (-1, 3)])

smooth = hl.Func("smooth")
weight = hl.i16((2 - hl.abs(window.x)) * (2 - hl.abs(window.y)))
smooth[x, y] = (hl.sum(weight * edged[x + window.x, y + window.y]) + 8) >> 4


def across(at):
    return at(1, -1) - at(-1, -1) + 2 * (at(1, 0) - at(-1, 0)) + at(1, 1) - at(-1, 1)


gradient = hl.Func("gradient")
dx = hl.abs(across(lambda i, j: smooth[x + i, y + j]))
dy = hl.abs(across(lambda i, j: smooth[x + j, y + i]))
gradient[x, y] = (dx + dy, dx > dy)

# A pixel stays if it is the ridge of its gradient. 2 is strong, and 1 is weak.
level = hl.Func("level")
size, is_across = gradient[x, y][0], gradient[x, y][1]
before = hl.select(is_across, gradient[x - 1, y][0], gradient[x, y - 1][0])
after = hl.select(is_across, gradient[x + 1, y][0], gradient[x, y + 1][0])
is_ridge = (size > before) & (size >= after)
level[x, y] = hl.select(is_ridge, hl.u8(size >= weak) + hl.u8(size >= strong), 0)

pipeline = hl.Func("edges")
touches_strong = hl.maximum(level[x + window.x, y + window.y]) == 2
pipeline[x, y] = hl.select((level[x, y] > 0) & touches_strong, hl.u8(255), 0)

for stage in (smooth, gradient, level):
    stage.compute_root()
pipeline.vectorize(x, 4)
