"""One profile for each kind of degradation. The rest of the code asks the profile, and never tests its name."""
