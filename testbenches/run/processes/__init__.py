"""The processes, sub-functions and loops inside a device, and what each does in a cycle."""
