"""Be strict with what is all outline, such as leaves, a lattice or a heap of small parts.

A render is lenient with stated errors, because a solid surface shows them only along its outline.
Intricate geometry shows them in every pixel, and simplifying it changes much of its area.
"""

import numpy as np

from .graph import WHOLLY, Graph

_SOLID, _INTRICATE = 0.12, 0.22  # a scan's first level changes under 0.05, and leaves' nearly 1
_STRICTER = 10  # which brings the most lenient frame back to the strictest


def with_intricate_errors(graph: Graph) -> Graph:
    """Raise each group's error by the share of its area that simplifying changes."""
    groups = graph.groups.copy()
    groups["error"] *= np.interp(groups["change"] / WHOLLY, (_SOLID, _INTRICATE), (1, _STRICTER))
    return graph._replace(groups=groups)
