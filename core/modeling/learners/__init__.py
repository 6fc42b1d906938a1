"""The learners that recipes can name."""
