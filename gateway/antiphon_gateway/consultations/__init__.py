"""Symposia that run in the background, and outlive calls and restarts."""
