"""Previewing and publishing risk lists."""
