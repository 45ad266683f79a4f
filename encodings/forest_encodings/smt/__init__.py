"""Trees, networks, domains and miters in SMT-LIB, from raw thresholds and weights."""
