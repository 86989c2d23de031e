"""The look-elsewhere effect among dependent tests: the distribution of the largest q0 of a scan."""
