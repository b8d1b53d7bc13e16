"""The recipes that come with twinshot."""
