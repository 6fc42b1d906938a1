"""Streamlit components, grouped by the pages that use them."""
