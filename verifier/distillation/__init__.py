"""One tree from a model: fitted to rows that the model labels, or exactly equal to it."""
