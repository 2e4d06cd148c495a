"""A network as loop nests over tensors."""
