"""Letting calls in, and keeping a record of them."""
