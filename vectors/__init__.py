"""Test vectors: cases, bus timings, strategies and the files that carry them."""
