"""What a model is shown of a thread. The stored transcript always stays whole."""
