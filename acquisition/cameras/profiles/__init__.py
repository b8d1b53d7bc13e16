"""What differs between the bodies of one maker and another. registry.py lists the makers."""
