"""Rewrites quantised, fused and recurrent operators into plain ones, which is all that lowering knows."""
