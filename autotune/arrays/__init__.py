"""Multiplies users' own arrays on the modelled chip."""
