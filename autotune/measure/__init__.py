"""Trials on a device: running programs, keeping their times, and choosing what to measure next."""
