"""Components of Upload and check."""
