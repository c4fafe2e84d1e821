"""The experiments of the papers, repeated on public data."""
