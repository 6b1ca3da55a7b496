"""A module for each experiment: settings in, results out."""
