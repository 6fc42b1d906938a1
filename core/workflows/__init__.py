"""Use cases, shared by the dashboard and the command line."""
