"""The layout schema, checkpoints and layout files."""
