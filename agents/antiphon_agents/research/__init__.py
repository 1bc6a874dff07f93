"""Looking a question up in documents and code."""
