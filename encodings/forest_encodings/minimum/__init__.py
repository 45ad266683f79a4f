"""The smallest forest for a labelled set: the problem, its formula, and bounds on the answer."""
