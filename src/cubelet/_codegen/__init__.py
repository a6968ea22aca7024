"""Turns lowered IR into code that a device can load."""
