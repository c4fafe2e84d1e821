"""Features of sound: they ignore its level."""
