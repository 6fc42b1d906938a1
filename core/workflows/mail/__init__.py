"""E-mail: SMTP settings, delivery of the outbox, and digests."""
