"""The e-mail outbox: its messages, their delivery state, and the counts for digests."""
