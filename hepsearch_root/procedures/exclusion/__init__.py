"""What a paper concludes from limits: the comparison with a theory, and model-independent limits."""
