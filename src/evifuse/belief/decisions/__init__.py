"""What is read from a mass: probabilities, choices, measures of uncertainty and scores."""
