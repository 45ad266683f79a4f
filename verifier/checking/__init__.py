"""`check`: certificates, checked without any prover or solver."""
