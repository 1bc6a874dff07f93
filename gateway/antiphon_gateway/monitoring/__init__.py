"""What an operator sees of a running gateway: logs, metrics, spans and webhooks."""
