"""From an audit to a release on disk."""
