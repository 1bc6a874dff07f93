"""The engine that chains models: detect, transcribe, think, synthesize."""
