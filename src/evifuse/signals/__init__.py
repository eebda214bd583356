"""Time: raw readings, the sensors' habits, and trailing windows."""
