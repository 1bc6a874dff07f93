"""Sharing the cores among the speech models of all calls."""
