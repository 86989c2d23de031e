"""Binned likelihoods: their description, their compiled form and their data."""
