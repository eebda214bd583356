"""Plain arrays of masses: checking them, broadcasting them and working through their rows."""
