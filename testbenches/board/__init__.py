"""Carries a bench's vectors to a board, and its outputs back."""
