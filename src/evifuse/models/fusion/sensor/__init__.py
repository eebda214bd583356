"""What one sensor makes of its own readings: a mass, its own health, and features."""
