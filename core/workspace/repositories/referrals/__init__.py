"""Referrals: their storage, the advisor's and the office's access to them, and their counts."""
