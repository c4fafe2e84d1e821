"""`stridula combine`: the combiners, on the outputs of any classifiers."""
