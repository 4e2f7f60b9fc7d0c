"""Turns a config into instructions: which core takes which tile, where its buffers lie, and the main loop."""
