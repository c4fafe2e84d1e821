"""Stridula: a streaming time-series classifier."""
