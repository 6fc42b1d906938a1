"""ASGI middleware and start-up hooks."""
