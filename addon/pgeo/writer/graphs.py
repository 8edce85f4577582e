"""Collect the groups of all a scene's meshes, in any order, and make the cache's tables of them."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Array, end_to_end, row_bytes, start_offsets
from ...lod.graph import GROUP, RUN, SOURCE, UNTIED
from ...lod.runs import BOUNDS, LINK, RECORD
from ...native import kernels
from ..tables import MESH
from .pages import STORED


class Graphs(NamedTuple):
    """The tables, in order of mesh. Group `n` has chunk `n`."""

    meshes: Array
    groups: Array
    runs: Array
    chunks: Array  # where those are for now
    ranks: Array  # for each group: lower for the coarser levels


class GraphRecorder:
    def __init__(self, mesh_count: int) -> None:
        self.group_counts, self._last_tie = np.zeros(mesh_count, np.int64), UNTIED
        self._records, self._links = [np.empty(0, RECORD)], [np.empty(0, LINK)]
        self._chunks = [np.empty(0, STORED)]

    def add(
        self, meshes: Array, records: Array, links: Array, chunks: Array, inputs: Array
    ) -> Array:
        """Groups whose `part` indexes `meshes`, and whose sources count `inputs` and then them.

        `inputs` are groups that were added before, by their numbers in their meshes. Returns those
        numbers for all that a source may count, and lastly SOURCE, which so stands for itself.
        """
        records, links = records.copy(), links.copy()
        records["part"] = owners = meshes[records["part"]]
        own = self.group_counts[owners] + _places_among_equals(owners)
        np.maximum.at(self.group_counts, owners, own + 1)
        numbers = np.concatenate([inputs, own, [SOURCE]]).astype(np.int32)
        links["source"] = numbers[links["source"]]
        records["tie"] += np.where(records["tie"] == UNTIED, 0, self._last_tie)
        self._last_tie = int(records["tie"].max(initial=self._last_tie))
        self._records.append(records)
        self._links.append(links)
        self._chunks.append(chunks)
        return numbers

    def graphs(self) -> Graphs:
        """They do not depend on the order in which different meshes' groups came."""
        records, links = end_to_end(self._records), end_to_end(self._links)
        links = links[np.argsort(np.repeat(records["part"], records["links"]), kind="stable")]
        order = np.argsort(records["part"], kind="stable")
        records = records[order]

        groups = np.empty(len(records), GROUP)
        groups["chunk"], groups["vertices"] = np.arange(len(records)), records["vertices"]
        ties = np.insert(records["tie"], 0, UNTIED)  # first, so that it keeps its number
        groups["tie"] = kernels.distinct_rows(row_bytes(ties))[1][1:]
        for name in BOUNDS.names or ():
            groups[name] = records["bounds"][name]
        runs = np.empty(len(links), RUN)
        runs["group"] = np.repeat(_places_among_equals(records["part"]), records["links"])
        runs["source"], runs["triangles"] = links["source"], links["triangles"]
        meshes = np.empty(len(self.group_counts), MESH)
        meshes["groups"] = self.group_counts
        meshes["runs"] = np.bincount(records["part"], records["links"], len(meshes))
        return Graphs(meshes, groups, runs, end_to_end(self._chunks)[order], _ranks(records, links))


def _places_among_equals(values: Array) -> Array:
    """How many equal ones come before each."""
    order, places = np.argsort(values, kind="stable"), np.empty(len(values), np.int64)
    places[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return places


def _ranks(records: Array, links: Array) -> Array:
    """The bits in the count of what a group's mesh has at its level and above.

    A fraction puts the levels that have the same bits in order.
    """
    owners = np.repeat(np.arange(len(records)), records["links"])
    sizes = np.bincount(owners, links["triangles"], len(records))
    sizes = np.where(sizes, sizes, records["vertices"])  # of points
    meshes, levels = records["part"].astype(np.int64), records["bounds"]["level"]
    keys, which = np.unique((meshes << 32) - levels, return_inverse=True)  # the coarsest first
    totals = np.bincount(which, sizes)
    before = start_offsets(totals)
    firsts = np.searchsorted(keys, (meshes - 1) << 32, "right")
    ranks: Array = np.frexp(before[which] + totals[which] - before[firsts])[1] + 1 / (levels + 2)
    return ranks
