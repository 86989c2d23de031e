"""What the compiled kernels are written in: numbers in vector lanes, and bundles of named arrays."""

from hepsearch_root.numerics.kernels import elementary  # noqa: F401 (it gives math.exp and math.log to lanes)
