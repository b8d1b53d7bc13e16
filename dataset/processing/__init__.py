"""The work on one pair: open, calibrate, register, check and render. Its results are cached."""
