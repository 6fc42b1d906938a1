"""Training, testing and comparing models."""
