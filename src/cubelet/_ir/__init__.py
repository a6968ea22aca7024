"""The typed, structured SSA form that every pass and back end works on."""
