"""An agent and its thread, as a Realtime server upstream is told of them."""
