"""Pushed samples in, results and detections out."""
