"""Where `send` and `run` get their samples: files, folders, pipes, sound cards and URLs."""
