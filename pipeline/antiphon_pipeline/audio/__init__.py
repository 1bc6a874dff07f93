"""Samples, codecs and sound files."""
