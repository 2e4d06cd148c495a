"""The best tiling of each layer for one array with one buffer."""
