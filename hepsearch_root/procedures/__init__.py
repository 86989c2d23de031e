"""Whole procedures, and the methods that need both schools."""
