"""Results as tables for screens and reports."""
