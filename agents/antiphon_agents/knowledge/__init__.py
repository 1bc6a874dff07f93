"""An agent's documents, and what it has learned."""
