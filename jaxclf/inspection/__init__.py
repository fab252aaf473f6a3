"""Looking into a fitted model: its axes, its distances, its weights and what moves it."""
