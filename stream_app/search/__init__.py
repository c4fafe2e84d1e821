"""`find`: the stretches of many recordings that are most like a few examples."""
