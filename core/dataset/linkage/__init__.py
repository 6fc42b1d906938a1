"""Links joined tables and records to cohort rows, and aligns records in time."""
