"""RooFit models: the flat form that all of their formats share, and the bridge to ROOT."""
