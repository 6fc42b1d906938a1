"""Functions that build Plotly figures from results."""
