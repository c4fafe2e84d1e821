"""Features of sensor channels: level and orientation count."""
