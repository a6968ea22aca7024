"""`cb.autotune`. Only `tuned` is loaded with Cubelet, and the rest when first needed."""
