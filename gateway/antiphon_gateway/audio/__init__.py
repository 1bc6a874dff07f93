"""OpenAI's audio routes, on the gateway's speech models."""
