"""The engine that passes a call on to a Realtime server upstream."""
