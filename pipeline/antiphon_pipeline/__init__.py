"""Sound and time: audio, turn taking, speech models and playout. Internal to the gateway."""
