"""Message formats, the Faust worker and the sender."""
