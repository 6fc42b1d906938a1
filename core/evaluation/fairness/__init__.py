"""The fairness audit."""
