"""The aggregates that leadership reads: the forecast, retention curves and gateway courses."""
