"""Where `send` gets its samples: files, folders, pipes, sound cards and URLs."""
