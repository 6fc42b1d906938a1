"""Student identities, lookup by identifier, export and erasure."""
