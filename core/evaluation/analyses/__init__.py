"""Optional analyses that need further fits."""
