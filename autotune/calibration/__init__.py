"""Measured times: how well the model matches them, and fitting its constants to them."""
