"""Accounts, backups, erasure and audited exports."""
