"""Facts about a kernel that passes and back ends share."""
