"""Scans: a search at each of many points, and the price of having looked at them all."""
