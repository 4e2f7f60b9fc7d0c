"""Scripts that maintain the shipped constants and the figures in the docs."""
