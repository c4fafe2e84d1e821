"""Training, the model file, and the engine that turns samples into results."""
