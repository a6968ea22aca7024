"""One IR-to-IR function a file, which changes a kernel in place. `analysis` only reads."""
