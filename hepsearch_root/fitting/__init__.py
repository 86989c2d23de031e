"""Minimisation: the Newton solver, iminuit, and the cache of fits."""
