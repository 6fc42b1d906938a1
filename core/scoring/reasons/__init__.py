"""Turns feature contributions into reasons: which values qualify, their wording, and the action each calls for."""
