"""Bringing a model within what a format can hold.

Each step is a pure function, from a workspace to another and a sentence for everything that changed the likelihood.
An edit that leaves the likelihood as it was, up to a constant or a change of variables, gives none. What has no
approximation is refused by name.
"""
