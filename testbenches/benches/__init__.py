"""The built-in benches. Each public module here is one, and defines `benches()`."""
