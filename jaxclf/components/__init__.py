"""Principal components, exact and learned by Hebbian rules."""
