"""Sub-pixel registration of a degraded frame and its target."""
