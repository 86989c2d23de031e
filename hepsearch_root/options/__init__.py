"""Each option once, with its type, default, range and help. The commands and the functions both come from these.

An option is a field of a `TypedDict`, annotated with an `Option`. A function takes whole groups of them. Nothing here
imports more than the standard library, so that `--help` is quick.
"""
