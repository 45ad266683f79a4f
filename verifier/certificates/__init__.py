"""The certificate folder, as both its writers and its checker know it."""
