"""Obtains the simulators, and builds designs for them in the cache."""
