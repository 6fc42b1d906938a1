"""The order of an institution's terms, and the dating of columns and logs by it."""
