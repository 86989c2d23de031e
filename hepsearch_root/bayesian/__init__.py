"""Marginal likelihoods, Bayes factors and posteriors."""
