"""Cut strings: one small language for TTree and RNTuple, with the meaning that TTree::Draw gives it.

`syntax` parses, `program` turns the strings of many histograms into one list of steps, and `operators`, `functions`
and `collections` compute those steps on a chunk of events. No string is ever run as Python.
"""
