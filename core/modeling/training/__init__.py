"""Recipes, cross-validation and stacking."""
