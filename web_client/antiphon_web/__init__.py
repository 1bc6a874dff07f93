"""Static files that the gateway serves to browsers."""
