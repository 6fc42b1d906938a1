"""Finds the facts in students' records that can raise an alert. No model is involved."""
