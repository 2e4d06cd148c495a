"""What every room shares: errors, units, files and compilation."""
