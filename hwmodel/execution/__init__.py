"""What instructions compute: runs them on buffers of the chip's real sizes."""
