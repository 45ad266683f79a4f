"""Readers: from a user's file or live object to the one model form."""
