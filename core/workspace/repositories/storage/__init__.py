"""What keeps a workspace small: shared rows, archived lists and the retention of uploads."""
