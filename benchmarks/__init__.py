"""Scripts that measure quality and speed. docs/figures.md has the commands and the results."""
