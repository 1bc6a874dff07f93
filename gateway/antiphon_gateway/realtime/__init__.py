"""OpenAI's Realtime protocol, in its GA form."""
