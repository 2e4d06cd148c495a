"""Jobs that are built on searches and their results."""
