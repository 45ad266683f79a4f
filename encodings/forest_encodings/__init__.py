"""What a model means, as data and as formulas. No solver and no ML library is imported here."""
