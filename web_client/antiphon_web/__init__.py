"""The static files that the gateway serves."""
