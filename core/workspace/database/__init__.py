"""Connections, dialects, the schema and its migrations."""
