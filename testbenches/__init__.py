"""The harness, which knows no kernel by name, and one small bench for each built-in kernel."""
