"""The evaluation of a rolling model, whose test set has several snapshots of a student."""
