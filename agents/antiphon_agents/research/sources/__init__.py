"""Where research looks."""
