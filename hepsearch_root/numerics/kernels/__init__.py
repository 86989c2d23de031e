"""What the compiled kernels are written in: numbers in vector lanes, and bundles of named arrays."""
