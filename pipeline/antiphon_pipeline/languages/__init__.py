"""Turning a model's text into phrases that a voice can say."""
