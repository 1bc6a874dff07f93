"""Deciding when a caller's turn begins and ends."""
