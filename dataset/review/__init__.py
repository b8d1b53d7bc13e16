"""The report, served with everything that a person needs to decide about a dataset and build it again."""
