"""What every model is made of: batches, states, loops and shared algebra."""
