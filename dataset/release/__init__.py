"""A release on disk: its format, how it is written safely, and how it is verified."""
