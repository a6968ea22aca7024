"""Tests the compiler with random kernels. Run `python -m fuzz --help`."""
