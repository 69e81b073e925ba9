"""The life of a stream's features, their drift and their labels, as pure functions."""
