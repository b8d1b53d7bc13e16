"""RAW development, colour charts, registration and resampling."""
