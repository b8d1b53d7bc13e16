"""Memory cards, folders, tables and releases, each read into the same table of pairs."""
