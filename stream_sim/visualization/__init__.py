"""Pictures of a result. Each view only reads an SCME, and returns its figure."""
