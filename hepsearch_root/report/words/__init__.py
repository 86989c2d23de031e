"""A result in words: its results paragraph, and its methods paragraph."""
