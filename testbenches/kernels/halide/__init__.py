"""The bench and the folder of a compiled Halide pipeline."""
