"""From readings, scores or labels to masses."""
