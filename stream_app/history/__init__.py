"""Detections, clips and reviews on disk."""
