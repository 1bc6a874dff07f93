"""The processes that share one database."""
