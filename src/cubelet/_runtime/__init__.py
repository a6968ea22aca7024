"""Kernel objects, their arguments and arrays: the host's side of a launch."""
