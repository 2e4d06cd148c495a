"""The job `sweep`: many chips and options over several workloads, with each point stored as it ends."""
