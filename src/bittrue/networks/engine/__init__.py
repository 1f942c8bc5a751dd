"""A network on the `conv` engine: where its tensors lie, and the commands that make them."""
