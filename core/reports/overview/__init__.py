"""The five panels that answer leadership. The Overview page and the printed brief render the same content."""
