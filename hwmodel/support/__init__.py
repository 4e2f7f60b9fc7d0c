"""Plumbing that all three packages share: errors, parsing, files and compilation."""
