"""From a release to its paper: a benchmark of several methods, with every figure and table."""
