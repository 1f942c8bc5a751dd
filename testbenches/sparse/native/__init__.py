"""The C++ that every sparse device shares."""
