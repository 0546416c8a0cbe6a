"""Which kernel runs a problem on a device."""
