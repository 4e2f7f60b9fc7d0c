"""Each chip's capacities and constants, and the files in which users describe their own."""
