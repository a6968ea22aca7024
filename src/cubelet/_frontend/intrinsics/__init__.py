"""The meaning in a kernel of builtins, `math`, NumPy's ufuncs and the language's functions."""
