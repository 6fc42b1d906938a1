"""A reader for each file format, and the dispatch between them."""
