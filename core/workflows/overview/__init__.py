"""What leadership reads: the summaries that scoring stores, and the overview of the current lists."""
