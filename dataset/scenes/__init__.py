"""Which pairs show one scene, and which split each scene goes to."""
