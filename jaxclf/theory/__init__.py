"""Known laws and worked mathematics: boundaries, risks, partitions and statistics."""
