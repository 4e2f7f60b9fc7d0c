"""Gives every m of a range a config, from full searches at a few of them. Start reading at fill.py."""
