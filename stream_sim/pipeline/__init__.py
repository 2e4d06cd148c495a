"""The five steps from input files to a Pareto front."""
