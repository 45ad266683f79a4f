"""Rows and bounds as users hand them over: files, arrays and data frames."""
