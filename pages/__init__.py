"""One page per module. Pages render and collect input; the logic is in `core`."""
