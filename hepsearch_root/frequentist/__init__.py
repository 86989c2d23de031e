"""Tests, limits and confidence intervals."""
