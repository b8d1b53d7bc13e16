"""One field protocol for each degradation: what is shot after the target, and what makes a frame good."""
