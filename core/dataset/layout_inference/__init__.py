"""Infers a layout from headers and values."""
