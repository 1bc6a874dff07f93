"""Agents from the files that operators write."""
