"""What every other package stands on: the table of pairs, recipes, image files, metrics, workers, errors."""
