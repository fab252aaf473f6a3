"""The way between the host, with its labels and frames, and the pure layer."""
