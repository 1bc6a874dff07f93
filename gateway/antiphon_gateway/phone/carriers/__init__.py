"""Carriers that stream a call over a WebSocket."""
