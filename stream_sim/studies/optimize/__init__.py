"""What each optimisation buys, and what more of each resource would."""
