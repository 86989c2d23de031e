"""The Bayesian search, conditional error probabilities, sequential looks, and limits over an uncertain background."""
