"""Components of the overview."""
