"""Preprocessing, learners, stacking and SHAP."""
