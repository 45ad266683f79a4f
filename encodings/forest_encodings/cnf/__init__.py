"""Trees, networks, domains and miters as clauses."""
