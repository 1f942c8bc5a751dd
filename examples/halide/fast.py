"""FAST-9 corners, as in the listing of the GENESIS paper's section 5.1.

Halide promotes nothing to int, so the scores wrap at 8 bits. That is the profile `sad8`.
"""

import halide as hl

RING = [(0, 3), (1, 3), (2, 2), (3, 1), (3, 0), (3, -1), (2, -2), (1, -3)]
RING += [(-dx, -dy) for dx, dy in RING]

x, y = hl.Var("x"), hl.Var("y")
image = hl.ImageParam(hl.UInt(8), 2, "image")
threshold = hl.Param(hl.UInt(8), "threshold", 20)
nms = hl.Param(hl.Bool(), "nms", True)

img = hl.BoundaryConditions.mirror_interior(image)
value = img[x, y]
ring = [img[x + dx, y + dy] for dx, dy in RING]


def side(marks, mark):
    """Return whether nine pixels in a row have this mark, and the score of all that have it."""
    corner = hl.Expr(0)
    for start in range(16):
        arc = hl.i8(sum((marks * 2)[start : start + 9]))
        corner = hl.select(arc == 9 * mark, 1, corner)
    terms = (hl.abs(hl.i8(pixel - value)) - threshold for pixel in ring)
    return corner, sum(hl.select(m == mark, term, 0) for m, term in zip(marks, terms, strict=True))


dark, dark_score = side([hl.select(value - threshold > pixel, -1, 0) for pixel in ring], -1)
bright, bright_score = side([hl.select(value + threshold < pixel, 1, 0) for pixel in ring], 1)
# Where the bounds have wrapped, there is no corner.
dark = hl.select(value >= threshold, dark, 0)
bright = hl.select(value <= 255 - threshold, bright, 0)

score = hl.Func("score")
larger = hl.select(dark_score > bright_score, dark_score, bright_score)
score[x, y] = hl.select((dark == 0) & (bright == 0), 0, larger)

near = hl.BoundaryConditions.mirror_interior(score, [(0, image.width()), (0, image.height())])
here = near[x, y]
is_beaten = (here < near[x, y + 1]) | (here < near[x + 1, y])
is_beaten |= (here < near[x, y - 1]) | (here < near[x - 1, y])

pipeline = hl.Func("corners")
pipeline[x, y] = hl.select(nms & is_beaten, 0, here)

score.compute_root()
pipeline.unroll(x, 8)
