"""`stridula demo`: train, send, classify and show, in one go."""
