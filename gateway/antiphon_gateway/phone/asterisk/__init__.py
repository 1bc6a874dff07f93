"""Calls from an Asterisk dialplan."""
