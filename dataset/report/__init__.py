"""The QA report."""
