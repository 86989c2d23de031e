"""The only code that touches ROOT.

Each script runs alone in ROOT's Python, which may be older than ours and have neither this package nor numpy.
"""
