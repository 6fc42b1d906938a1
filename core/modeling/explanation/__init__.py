"""SHAP values of the deployed predictor."""
