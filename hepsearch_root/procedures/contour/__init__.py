"""Several parameters of interest at once: the regions of two, and whether channels agree."""
