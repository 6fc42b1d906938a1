"""Each listed student's academic record: terms, courses and coursework."""
