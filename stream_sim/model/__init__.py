"""The workload, the hardware and the mapping, as frozen dataclasses."""
