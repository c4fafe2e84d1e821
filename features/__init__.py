"""Samples in, one vector per feature per window out."""
