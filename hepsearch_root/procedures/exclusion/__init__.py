"""What a paper concludes from limits: excluded ranges and contours, and model-independent limits."""
