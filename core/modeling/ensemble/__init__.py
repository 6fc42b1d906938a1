"""Meta-learners, calibration and the deployed predictor."""
