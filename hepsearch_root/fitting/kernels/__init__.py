"""The compiled Newton solver."""
