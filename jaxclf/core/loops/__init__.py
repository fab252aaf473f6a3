"""The three loops that turn `step` into `fit`."""
