"""What the commands show and write. A view has `show` for people, and `figures` for JSON."""
