"""Bit-accurate models, written from each kernel's definition. They need NumPy alone."""
