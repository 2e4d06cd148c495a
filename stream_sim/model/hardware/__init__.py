"""Cores, memories and the NoC."""
