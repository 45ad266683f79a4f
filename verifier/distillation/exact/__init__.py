"""The smallest tree that equals a model on every input of a domain."""
