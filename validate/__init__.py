"""Data and exact answers → a verdict and suspects."""
