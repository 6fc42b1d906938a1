"""Background jobs, each in its own process."""
