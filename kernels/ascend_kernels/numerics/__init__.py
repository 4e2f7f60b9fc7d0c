"""The second reader of the instructions: runs them on the CPU and checks the product."""
