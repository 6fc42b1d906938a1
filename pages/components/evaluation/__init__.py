"""Components of the model evaluation screens."""
