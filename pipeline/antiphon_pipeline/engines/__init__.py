"""The two ways to answer a call: a cascade of models, and a bridge to a speech model."""
