"""What cell values mean under a layout: grade codes, sentinels for missing numbers, and spellings of yes and no."""
