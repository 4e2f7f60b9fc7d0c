"""The chip: its data, number formats and instructions, their timing and their execution."""
