"""The database that holds cohorts, models, risk lists and jobs."""
