"""Speech models: detection, transcription and synthesis."""
