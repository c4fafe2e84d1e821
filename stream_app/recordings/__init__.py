"""Audio, sensor tables and labels in; result tables out."""
