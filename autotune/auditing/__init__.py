"""From a profile to the matmuls that could run faster, and what to do about each."""
