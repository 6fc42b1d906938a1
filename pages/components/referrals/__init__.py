"""Components that show referrals to advisors and to offices."""
