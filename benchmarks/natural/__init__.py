"""Kernels as a user first writes them, against Numba, CUDA C and Triton.

The kernels are a measure of the compiler, so none is ever edited to make it faster.
"""
