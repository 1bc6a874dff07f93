"""Steps that run in order on one thread. Each step is an agent."""
