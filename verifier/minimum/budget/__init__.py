"""The error-budget search: a complete search for two classes. docs/search.md has the argument."""
