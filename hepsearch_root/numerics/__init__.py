"""Numerical building blocks, with no physics."""
