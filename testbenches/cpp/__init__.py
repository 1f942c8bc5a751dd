"""A project's own C++ as the golden model, and its test bench as the source of calls."""
