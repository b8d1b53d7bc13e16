"""Finding and reading 24-patch colour charts."""
