"""`bounds`: L(n, T) beside the paper's bounds, with lemma 4 and theorem 5 checked."""
