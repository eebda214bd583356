"""The ways into and out of a mass: other functions, other frames, records and text."""
