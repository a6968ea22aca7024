"""`cb.matrix` and `cb.pipeline`, written in the language.

A matrix is a tuple of scalars in each unit, so every pass sees through it, and `check` follows it
like any other code. Only products and copies differ between devices.
"""
