"""Each outside solver is imported in one module here, and obeys deadlines and Ctrl-C."""
