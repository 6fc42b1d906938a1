"""Components of the advising pages."""
