"""From a model to a datacard and its shapes file.

`per_bin` and `writer` prepare the model. `lines` chooses the line for each parameter, `columns` gives each sample its
entries and histograms, and `writer` lays the card out.
"""
