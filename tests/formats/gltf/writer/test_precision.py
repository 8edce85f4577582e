"""The default precision follows from the scene. Bits that are given are obeyed."""

import numpy as np
import pytest

from glb import Glb
from packing import pack
from shapes import Random, box, grid, rotations, torus
from support import QUAD, TRIANGLE, one_mesh, open_edges

SQUARE = [0, 1, 2, 0, 2, 3]


@pytest.fixture
def drawn(tmp_path, viewer):
    """Pack it, and return the corners that three.js draws at each time, in glTF's axes."""

    def drawn(glb, times=(0,), **options):
        packed = pack(glb.write(tmp_path / "in.glb"), **options)
        answer = viewer.answer(packed.path, times)
        assert answer["errors"] == []
        return np.array([pose["places"] for pose in answer["poses"]]).squeeze()

    return drawn


def terrain(side, size):
    uvs, faces = grid(side)
    return np.column_stack([uvs * size, np.sin(uvs[:, 0] * 3) * size / 50]), faces


def joined(*shapes):
    firsts = np.cumsum([0, *(len(places) for places, _ in shapes)])
    faces = [np.ravel(each) + first for (_, each), first in zip(shapes, firsts, strict=False)]
    return one_mesh(
        {"POSITION": np.vstack([places for places, _ in shapes])}, np.concatenate(faces)
    )


@pytest.mark.parametrize("how", ["one mesh", "two meshes", "moved by its node", "on a slope"])
def test_a_marking_stays_over_its_ground(drawn, how):
    turn = (
        np.array([[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]]) if how == "on a slope" else np.eye(3)
    )
    ground, marking = QUAD * 200 @ turn, (QUAD * 5 + (50, 70, 0.003)) @ turn
    glb = (
        joined((ground, SQUARE), (marking, SQUARE))
        if how == "one mesh"
        else joined((ground, SQUARE))
    )
    if how != "one mesh":
        place = [50, 70, 0.003] if how == "moved by its node" else [0, 0, 0]
        glb.node(
            "Marking",
            mesh=glb.mesh("Marking", {"POSITION": marking - place}, SQUARE),
            translation=place,
        )
    heights = np.sort((drawn(glb) @ turn.T)[:, 2])
    assert heights[6:] - heights[:6] == pytest.approx(0.003, abs=0.0006)


def test_a_marking_is_found_in_a_large_mesh(drawn):
    uvs, faces = grid(100)
    glb = joined((np.insert(uvs * 500, 2, 0, axis=1), faces), (QUAD * 4 + (50, 70, 0.003), SQUARE))
    assert drawn(glb)[:, 2].max() == pytest.approx(0.003, abs=0.0005)


def test_one_sill_in_a_town_keeps_its_depth(drawn):
    arrays, faces = box((2, 0.1, 0.05), (300, 300, 900))
    corners = drawn(joined(terrain(60, 5000), (arrays["POSITION"], faces)))
    assert np.ptp(corners[corners[:, 2] > 800], axis=0) == pytest.approx(
        np.ptp(arrays["POSITION"], axis=0), rel=0.13
    )


def test_slivers_in_a_scan_cost_no_bits(tmp_path):
    arrays, faces = torus(Random(0), 5000, 3)
    places, ends = arrays["POSITION"], np.reshape(faces, (-1, 3))[::97]
    places[ends[:, 0]] = places[ends[:, 1]] + 1e-5
    packed = pack(one_mesh({"POSITION": places}, faces).write(tmp_path / "in.glb"))
    assert packed.attribute("POSITION").max() == 2**14 - 1


def test_the_points_of_a_wide_cloud_stay_apart(tmp_path):
    points = np.vstack([Random(0).rand(2000, 3), [[5000, 0, 0]]])
    packed = pack(one_mesh({"POSITION": points}, mode=0).write(tmp_path / "in.glb"))
    assert len(np.unique(packed.attribute("POSITION"), axis=0)) > 1970


@pytest.mark.parametrize("how", ["in place", "moved", "turned"])
def test_neighbours_stay_joined_when_one_needs_more_bits(drawn, how):
    arrays, faces = torus(Random(0), 2000, 3)
    places, glb = arrays["POSITION"] * 100, Glb()
    halves = np.array_split(np.reshape(faces, (-1, 3)), 2)
    speck = (TRIANGLE * 0.05 + (0, 0, 90), [0, 1, 2])
    glb = joined((places, halves[0]), speck)
    shift = np.array([3.3, 0.7, 1.9]) * (how != "in place")
    turn = rotations((0, 0, 1), np.pi * (how == "turned"))[0].tolist()
    local = (places - shift) * ((-1, -1, 1) if how == "turned" else 1)
    glb.node(
        "Other",
        mesh=glb.mesh("Other", {"POSITION": local}, halves[1]),
        translation=shift.tolist(),
        rotation=turn,
    )
    corners = drawn(glb)
    corners = corners[np.repeat(np.ptp(corners.reshape(-1, 3, 3), axis=1).max(axis=1) > 0.1, 3)]
    distinct = np.unique(corners, axis=0)
    first = (np.abs(corners[:, None] - distinct).max(axis=2) < 1e-4).argmax(axis=1)
    assert open_edges(distinct, first.reshape(-1, 3)) == 0


def test_large_neighbours_that_are_turned_and_scaled_stay_joined(drawn):
    places, faces = terrain(80, 100)
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    glb = joined((places, faces))
    local = np.add(places, (0, 100, 0)) @ turn / 1.7
    rotation = rotations((0, 0, 1), np.arctan2(0.6, 0.8))[0].tolist()
    mesh = glb.mesh("Other", {"POSITION": local}, faces)
    glb.node("Other", mesh=mesh, rotation=rotation, scale=[1.7] * 3)
    corners = np.unique(drawn(glb), axis=0)
    seam = corners[np.abs(corners[:, 1] - 100) < 0.1]
    assert len(seam) == 2 * 81
    assert np.abs(seam[::2] - seam[1::2]).max() < 100 * 2**-21


def test_bits_that_are_given_are_obeyed(drawn):
    glb = joined((QUAD * 200, SQUARE), (QUAD * 5 + (50, 70, 0.003), SQUARE))
    assert np.ptp(drawn(glb, position_bits=14)[:, 2]) == 0


def test_a_small_move_far_from_the_origin(drawn):
    glb, places = (
        one_mesh({"POSITION": TRIANGLE * 0.1}),
        [[5000, 0, 0], [5000.01, 0, 0], [5000.02, 0, 0]],
    )
    glb.clip("Creep", np.arange(3.0), {(0, "translation"): np.array(places)})
    assert drawn(glb, (0, 1, 2))[:, :, 0].min(axis=1) - 5000 == pytest.approx(
        [0, 0.01, 0.02], abs=5e-4
    )


def test_a_turn_on_a_long_arm(drawn):
    glb, angles = Glb(), np.array([0, 0.1234, 0.5678])
    arm = glb.node("Arm")
    glb.node("Moon", arm, mesh=glb.mesh("Moon", {"POSITION": TRIANGLE}), translation=[1000, 0, 0])
    glb.clip("Orbit", np.arange(3.0), {(arm, "rotation"): rotations((0, 1, 0), angles)})
    assert drawn(glb, (0, 1, 2))[:, :, 2].max(axis=1) == pytest.approx(
        -1000 * np.sin(angles), abs=0.002
    )
    assert (
        np.abs(
            drawn(glb, (0, 1, 2), rotation_bits=12)[:, :, 2].max(axis=1) + 1000 * np.sin(angles)
        ).max()
        > 0.02
    )


def test_small_instances_far_apart(drawn):
    glb, places = Glb(), Random(0).rand(20, 3) * 2000
    glb.instanced("Bolts", glb.mesh("Bolt", {"POSITION": TRIANGLE * 0.5}), {"TRANSLATION": places})
    assert drawn(glb).reshape(20, 3, 3).min(axis=1) == pytest.approx(places, abs=1e-3)
