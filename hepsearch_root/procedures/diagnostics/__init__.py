"""The checks on a fit that a search is approved on, and the curves that its figures show."""
