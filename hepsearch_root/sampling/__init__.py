"""Statistics, ensembles and the engines that give their distributions."""
