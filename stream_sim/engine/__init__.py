"""From a plan to its schedule and figures, and the bounds on all plans."""
