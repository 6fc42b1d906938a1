"""Campaigns, and the randomised experiments that measure their effect."""
