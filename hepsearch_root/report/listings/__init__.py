"""The tables of the parts that several kinds of result share."""
