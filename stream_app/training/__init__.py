"""The steps of training. Classifying imports none of them."""
