"""Find the meshes that meet: those whose open borders have vertices in the same place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, connected_components, row_bytes
from ..model.geometry import POSITION, Attribute, Geometry
from ..native import build_kernels, kernels

_FLOAT_ROUNDING = 2.0**-22
_SHIFTS = 4  # of a grid: points within a quarter of a cell share one in at least one of them


class Border(NamedTuple):
    """The vertices on a mesh's open edges."""

    vertices: Array
    places: Array  # which of `positions` each is at
    positions: Array
    tolerance: float  # how far rounding may have moved them

    @classmethod
    def of(cls, geometry: Geometry) -> "Border | None":
        """None if the mesh is closed."""
        position = geometry.attributes[POSITION]
        values = position.values()
        if (firsts := build_kernels.open_vertices(values, geometry.triangles())) is None:
            return None
        vertices = np.flatnonzero(firsts >= 0)
        distinct, places = build_kernels.compact(firsts[vertices])
        step = _FLOAT_ROUNDING * float(max(values.max(), -values.min()))
        if position.mapping and position.stored.dtype.kind != "f":
            step = max(step, *map(abs, position.mapping.scale))
        return cls(vertices, places, values[distinct], step)

    def positions_of(self, vertices: Array) -> Array:
        positions: Array = self.positions[self.places[np.searchsorted(self.vertices, vertices)]]
        return positions

    def transformed(self, matrix: Array) -> "Border":
        return self._replace(
            positions=self.positions @ matrix[:3, :3].T + matrix[:3, 3],
            tolerance=self.tolerance * float(np.linalg.norm(matrix[:3, :3], axis=0).max()),
        )


def borders_of(geometries: Sequence[Geometry]) -> list[Border | None]:
    """Return the borders of many small meshes, with one call to rule out the closed ones."""
    positions = [_as_stored(each.attributes[POSITION]) for each in geometries]
    is_open = build_kernels.open_meshes(positions, [each.triangles() for each in geometries])
    pairs = zip(geometries, is_open.tolist(), strict=True)
    return [Border.of(each) if has_border else None for each, has_border in pairs]


def _as_stored(position: Attribute) -> Array:
    """Skip the mapping where floats can hold what is stored. No mapping opens a closed mesh."""
    stored = position.stored
    fits = stored.shape[1] == 3 and (stored.itemsize < 4 or stored.dtype.char == "f")
    return stored if fits else position.values()


class Contact(NamedTuple):
    """Where one mesh meets others."""

    assembly: int  # the same for all the meshes that meet, directly or through others
    vertices: Array
    joints: Array  # for each vertex, a number that it shares with those that it meets


def find_contacts(borders: list[Border]) -> list[Contact | None]:
    """The borders are all in one space."""
    sizes = [len(border.positions) for border in borders]
    owners = np.repeat(np.arange(len(borders)), sizes)
    if len(np.unique(owners)) < 2:
        return [None] * len(borders)
    positions = np.concatenate([border.positions for border in borders])
    tolerances = np.repeat([border.tolerance for border in borders], sizes)
    pairs = _coincident(positions, tolerances, owners)
    joints = connected_components(len(positions), pairs)
    assemblies = connected_components(len(borders), owners[pairs]).tolist()
    is_shared = np.bincount(joints)[joints] > 1
    contacts: list[Contact | None] = []
    start = 0
    for border, assembly in zip(borders, assemblies, strict=True):
        places = start + border.places
        met = is_shared[places]
        contacts.append(
            Contact(assembly, border.vertices[met], joints[places[met]]) if met.any() else None
        )
        start += len(border.positions)
    return contacts


def _coincident(positions: Array, tolerances: Array, owners: Array) -> Array:
    """Pairs of points of different meshes that are equal, or that only rounding keeps apart."""
    equal = _pairs_in_cells(positions, owners)
    found = [equal]
    for reach in 8.0 ** np.unique(np.ceil(np.log2(tolerances[tolerances > 0]) / 3)):
        for shift in range(_SHIFTS):
            pairs = _pairs_in_cells(np.floor((positions / reach + shift) / _SHIFTS), owners)
            gaps = np.abs(positions[pairs[0]] - positions[pairs[1]]).max(axis=1)
            found.append(pairs[:, gaps <= 0.6 * tolerances[pairs].sum(axis=0)])
    near = np.hstack(found)
    # A near match counts only between points that have no exact one in each other's mesh.
    exact = connected_components(len(positions), equal).astype(np.int64) << 32
    is_new = ~np.isin(exact[near] | owners[near[::-1]], exact | owners).any(axis=0)
    return np.hstack([equal, near[:, is_new]])


def _pairs_in_cells(cells: Array, owners: Array) -> Array:
    """Pair each point with the first in its cell, unless some mesh has two points there."""
    first, cell_of = kernels.distinct_rows(row_bytes(cells + 0.0))
    later = np.flatnonzero(first[cell_of] != np.arange(len(cells)))
    members = np.concatenate([later, np.unique(first[cell_of[later]])])
    keys = np.sort(cell_of[members].astype(np.int64) << 32 | owners[members])
    ambiguous = np.zeros(len(first), bool)
    ambiguous[keys[1:][keys[1:] == keys[:-1]] >> 32] = True
    later = later[~ambiguous[cell_of[later]]]
    return np.stack([first[cell_of[later]], later])
