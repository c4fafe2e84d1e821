"""C-step: feature vectors in, class memberships out."""
