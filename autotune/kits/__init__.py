"""Kits: small folders that measure shortlists on a machine without autotune."""
