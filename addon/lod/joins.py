"""Join what tasks have left into new tasks: the sections of a mesh, or meshes that meet.

A *joint* is a place that several of them have, under a number that they all know it by.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, end_to_end, row_bytes
from ..native import build_kernels, kernels
from . import build, grouping
from .build import Goal, Task
from .graph import SOURCE
from .runs import ROW, Runs

NO_JOINT = -1


class Remainder(NamedTuple):
    """The runs that a task has left. Their sources count the groups of their own meshes."""

    meshes: Array  # the number of each part's
    parts: Array
    runs: Runs
    joints: Array  # for each place


class Piece(NamedTuple):
    """What planning needs to know of a remainder, which may meanwhile lie on disk."""

    load: Callable[[], Remainder]
    joints: Array  # each once
    triangle_count: int
    centre: Array
    row_size: int


class Join(NamedTuple):
    pieces: list[Piece]
    held: Array  # those of their joints that anything else has too


def plan_joins(pieces: Sequence[Piece], held: Array) -> list[Join]:
    """Fewer joins than pieces, each of neighbours. `held` joints stay pinned to the end."""
    sizes = [piece.triangle_count for piece in pieces]
    usual = build.task_triangles(max(piece.row_size for piece in pieces))
    largest = max(3 * usual // 2, 3 * max(sizes))
    if sum(sizes) <= largest:
        return [Join(list(pieces), held)]
    joints, numbers = np.unique(np.concatenate([p.joints for p in pieces]), return_inverse=True)
    own = np.split(numbers, np.cumsum([len(piece.joints) for piece in pieces[:-1]]))
    centres = np.array([piece.centre for piece in pieces])
    batches = grouping.regroup(own, sizes, centres, len(joints), largest)
    is_held = grouping.borders([[own[n] for n in batch] for batch in batches], len(joints))
    is_held |= np.isin(joints, held)
    return [
        Join(
            [pieces[n] for n in batch],
            np.concatenate([joints[own[n][is_held[own[n]]]] for n in batch]),
        )
        for batch in batches
    ]


def joined(join: Join) -> Remainder:
    """All its pieces as one, whose runs are in order of source, and whose joints are those held."""
    remainders = [piece.load() for piece in join.pieces]
    meshes, firsts = np.unique(np.concatenate([r.meshes for r in remainders]), return_index=True)
    runs = Runs.joined([remainder.runs for remainder in remainders])
    owners = np.concatenate([r.meshes[r.runs.table["part"]] for r in remainders])
    runs.table["part"] = np.searchsorted(meshes, owners)

    def keys(number: int, remainder: Remainder) -> Array:
        places = remainder.runs.places.astype(np.int64)
        joints = remainder.joints[places]
        return np.where(joints == NO_JOINT, ~(number << 32 | places), joints)

    everywhere = np.concatenate([keys(*numbered) for numbered in enumerate(remainders)])
    first, runs.places[:] = kernels.distinct_rows(row_bytes(everywhere))
    return Remainder(
        meshes,
        end_to_end([remainder.parts for remainder in remainders])[firsts],
        runs.take(np.argsort(runs.table["source"], kind="stable")),
        np.where(np.isin(everywhere[first], join.held), everywhere[first], NO_JOINT),
    )


def task_of(remainder: Remainder, goal: Goal) -> Task:
    table = remainder.runs.table.copy()
    table["source"] = np.where(table["source"] == SOURCE, SOURCE, np.arange(len(table)))
    runs = remainder.runs._replace(table=table)
    return Task(goal, remainder.parts, runs, remainder.joints != NO_JOINT)


def in_normal_form(runs: Runs, positions: Array, joints: Array) -> tuple[Runs, Array]:
    """One mesh's runs, and the joint of each place, given those at some positions.

    A cache keeps these runs, but not their order, their places, their wedges' order or which corner
    comes first. The result depends on none of that, so it is the same from a cache as when new.
    """
    each = [
        _normal_run(runs.table[n : n + 1], wedges, triangles)
        for n, (wedges, triangles) in enumerate(runs.each())
    ]
    each.sort(
        key=lambda run: (run.table["source"][0], run.wedges.tobytes(), run.triangles.tobytes())
    )
    runs = Runs.joined(each)
    firsts = build_kernels.first_at_each_position(np.concatenate([positions, runs.positions]))
    used, runs.places[:] = build_kernels.compact(firsts[len(positions) :])
    return runs, np.where(used < len(joints), joints.take(used, mode="clip"), NO_JOINT)


def _normal_run(header: Array, wedges: Array, triangles: Array) -> Runs:
    is_original, wedges = header["source"][0] == SOURCE, wedges.copy()
    wedges[:, 0] = 0
    if not is_original:
        wedges[:, ROW.start] = -1
    whole = wedges.view(f"V{wedges.strides[0]}").ravel()
    _, first, ranks = np.unique(whole, return_index=True, return_inverse=True)
    corners = ranks[triangles[:, :3]]
    if not is_original:
        turns = (corners * len(first) + np.roll(corners, -1, axis=1)).argmin(axis=1)
        corners = np.take_along_axis(corners, (turns[:, None] + (0, 1, 2)) % 3, axis=1)
    used, corners = build_kernels.compact(corners.astype(np.int32))
    run = Runs.of(wedges[first[used]], corners, triangles[:, 3])
    run.table["source"], run.table["below"] = header["source"], header["below"]
    return run
