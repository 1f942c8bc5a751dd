"""A separable 3×3 box blur of an RGB image."""

import halide as hl

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
image = hl.ImageParam(hl.UInt(8), 3, "image")
wide = hl.BoundaryConditions.repeat_edge(image)

across = hl.Func("across")
across[x, y, c] = hl.u16(wide[x - 1, y, c]) + wide[x, y, c] + wide[x + 1, y, c]

pipeline = hl.Func("blurred")
pipeline[x, y, c] = hl.u8((across[x, y - 1, c] + across[x, y, c] + across[x, y + 1, c] + 4) / 9)

pipeline.bound(c, 0, 3).vectorize(x, 4)
