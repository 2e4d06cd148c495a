"""The job `quantize`: what bit widths cost in accuracy, and buy in time and energy."""
