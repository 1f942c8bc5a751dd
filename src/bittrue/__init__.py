"""Bit-accurate golden models and fast co-simulation for HLS accelerators."""
