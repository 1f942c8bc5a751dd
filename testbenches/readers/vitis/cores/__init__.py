"""The vendor's cores that an export instantiates, and stand-ins for the floating-point ones."""
