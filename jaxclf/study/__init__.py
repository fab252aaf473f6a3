"""Many fits at once, with a file for each kind of study."""
