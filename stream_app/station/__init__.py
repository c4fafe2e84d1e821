"""`run`: capture, engine and history in one process, and the alerts that `watch` shares."""
