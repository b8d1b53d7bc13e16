"""From a source of pairs to a checked, split and written release."""
