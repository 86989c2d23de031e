"""How methods behave over repeated experiments: power, belts, size and coverage."""
