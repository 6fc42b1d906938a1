"""Course recommendations from transcripts."""
