"""Antiphon beside Pipecat, measured from the caller's side. See docs/performance.md."""
