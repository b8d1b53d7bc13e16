"""The checks that `qa` and `build` share."""
