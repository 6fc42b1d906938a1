"""Fitted learners as plain arrays, which score without their training library."""
