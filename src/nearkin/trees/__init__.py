"""Decision trees that a person can read."""
