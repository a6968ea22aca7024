"""Cubelet against its peers: `python -m benchmarks [names] [--device cuda]`.

The module named after each device holds its `BENCHMARKS`, one entry for each.
"""
