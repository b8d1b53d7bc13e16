"""Cameras behind one interface: bodies through libgphoto2, and GenICam cameras."""
