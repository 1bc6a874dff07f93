"""Work that is asked of an agent as JSON, here or from another process."""
