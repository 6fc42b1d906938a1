"""Outcome classes and labels."""
