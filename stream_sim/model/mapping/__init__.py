"""The user's constraints on plans."""
