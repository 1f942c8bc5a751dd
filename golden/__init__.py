"""Bit-accurate models, written from each kernel's definition. They need NumPy alone."""

__all__ = ["conv", "fast", "fixed", "pointwise", "ternary"]
