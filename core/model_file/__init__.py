"""The model card and the model file format."""
