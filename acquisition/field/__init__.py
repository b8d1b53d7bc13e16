"""Recording pairs of real scenes from a tripod: a target, its inputs, and a verdict on the spot."""
