"""Short cuts: other roads to the plain code's answers. `table.py` lists them all."""
