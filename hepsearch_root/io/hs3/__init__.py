"""HS3, the JSON form of RooFit workspaces."""
