"""Filling histograms from TTrees and RNTuples."""
