"""Which config of the space to try next."""
