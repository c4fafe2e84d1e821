"""T-step, and the merging of windows into detections."""
