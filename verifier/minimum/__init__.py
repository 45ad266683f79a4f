"""The forest with the fewest leaves: searches for it, and the paper's bounds beside it."""
