"""Scoring on Spark, with the same result as the local engine. docs/spark.md describes the design."""
