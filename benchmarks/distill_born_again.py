"""Reads the forests of Vidal and Schiffer's BA-Trees (github.com/vidalt/BA-Trees, MIT licence).

A node is a line `id IN|LN left right feature threshold depth class`. `<=` goes left, votes are
hard, and a tie goes to the lowest class.
"""

import numpy as np

from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF, Nodes, make_forest
from forest_encodings.readout import Readout, Votes


def read_forest(path):
    lines = [line.split() for line in path.read_text().splitlines() if line.strip()]
    sizes = {line[0]: line[1] for line in lines if line[0].startswith("NB_")}
    table = np.array([line[:1] + line[2:] for line in lines if line[0].isdigit()], float)
    node_id, left, right, feature, _, _, label = table.T.astype(int)
    root = np.arange(len(table)) - node_id
    left, right = (np.where(child < 0, LEAF, child + root) for child in (left, right))
    nodes = Nodes(np.unique(root), left, right, feature, feature < 0, table[:, 4], node_id)
    classes = np.arange(int(sizes["NB_CLASSES:"]))
    votes = Votes.from_table((label[:, None] == classes).astype(float))
    readout = Readout(np.zeros(len(classes)), np.zeros(len(classes)), classes)
    return make_forest(nodes, votes, readout, Domain.every(int(sizes["NB_FEATURES:"]), "float32"))
