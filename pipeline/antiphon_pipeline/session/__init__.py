"""What every engine shares: its interface and events, the speech queue, and playout."""
