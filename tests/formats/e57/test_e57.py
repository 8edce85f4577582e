"""E57, against the standard's formulas."""

import random
import sys

import bpy
import numpy as np
import pytest

from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.formats import e57
from meshopt_gltf.formats.e57 import points, totals
from support import convert
from survey_files import SITE, cartesian, in_order, in_world, write_e57

pytest.importorskip("pye57", reason="it has no wheel for this platform")

POINTS = np.random.RandomState(0).randint(-20_000, 20_000, (500, 3)) / 1000 + 0.0001
QUARTER_TURN = {"z": 0.5**0.5, "y": 0, "x": 0, "w": 0.5**0.5}  # in an order of its own


def two_scans(path):
    x, y, z = POINTS.T
    spherical = {
        "sphericalRange": np.linalg.norm(POINTS, axis=1),
        "sphericalAzimuth": np.arctan2(y, x),
        "sphericalElevation": np.arctan2(z, np.hypot(x, y)),
        "sphericalInvalidState": np.arange(500) % 3,
    }
    pose = {"rotation": QUARTER_TURN, "translation": dict(zip("xyz", SITE.round(), strict=True))}
    placed = cartesian(POINTS + SITE) | {"cartesianInvalidState": np.arange(500) % 2 * 2}
    scans = {"name": "Nave", "pose": pose, "points": spherical}, {"points": placed}
    turned = np.column_stack([-y, x, z])[::3] + SITE.round()
    write_e57(path, *scans, coordinate_system="EPSG:25832")
    return np.vstack([turned, POINTS[::2] + SITE])


def test_valid_points_lie_where_their_poses_put_them(tmp_path, monkeypatch):
    monkeypatch.setattr(points, "CHUNK", 64)
    expected = in_order(two_scans(path := tmp_path / "church.E57"))
    for scene in (e57.read(path), convert(path).scene()[0]):
        assert [node.name for node in scene.nodes] == ["Nave", "church 2"]
        np.testing.assert_allclose(in_order(in_world(scene)), expected, rtol=0, atol=1e-5)
    assert totals.count(path).points == 1000
    assert main(["info", str(path)]) == main(["pack", str(path), "-o", f"{path}.glb"]) == 0


@pytest.mark.parametrize("budget", [0, 200])
def test_scans_open_at_the_origin_with_their_coordinate_system(load, tmp_path, budget):
    count = len(two_scans(tmp_path / "a.e57"))
    load(tmp_path / "a.e57", point_budget=budget)
    objects = bpy.context.selected_objects
    assert 100 < sum(len(obj.data.vertices) for obj in objects) <= (budget or count)
    assert max(obj.location.length for obj in objects) < 50
    assert {obj.data["coordinate_system"] for obj in objects} == {"EPSG:25832"}


@pytest.mark.parametrize("white", [1.0, 255, 1023, 65535])
def test_colour_and_intensity_lie_within_their_stated_limits(tmp_path, white):
    channels = {"colorRed": [white, 0, white], "colorGreen": [0, white, 0], "colorBlue": [0] * 3}
    fields = {"intensity": [-2048.0, 0.0, 2048.0], "isColorInvalid": [0, 0, 1]}
    scan = {
        "points": cartesian(POINTS[:3]) | channels | fields,
        "intensityLimits": {"intensityMinimum": -2048, "intensityMaximum": 2048},
        "colorLimits": {f"{name}Maximum": white for name in channels},
    }
    found = e57.read(write_e57(tmp_path / "a.e57", scan)).nodes[0].mesh.load().attributes
    assert found["intensity"].values().ravel().tolist() == [0, 0.5, 1]
    np.testing.assert_allclose(found["Color"].values()[:, :3], np.diag([1, 1, 0]), atol=1e-6)


def test_a_platform_without_the_library_says_so(tmp_path, monkeypatch):
    two_scans(tmp_path / "a.e57")
    monkeypatch.setitem(sys.modules, "pye57.libe57", None)
    with pytest.raises(UserError, match=r"read with pye57, which this installation .* Convert it"):
        e57.read(tmp_path / "a.e57")


def test_a_document_type_never_reaches_the_xml_parser(tmp_path):
    two_scans(path := tmp_path / "a.e57")
    path.write_bytes(path.read_bytes().replace(b"<?xml version", b"<!DOCTYPE a []"[:13]))
    with pytest.raises(UserError, match="does not begin with e57Root"):
        e57.read(path)


def test_a_file_that_is_cut_or_mutated_is_refused_or_unharmed(tmp_path, rounds):
    expected = in_order(two_scans(path := tmp_path / "a.e57"))
    data, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(rounds(20)):
        at = rng.choice([rng.randrange(48), rng.randrange(len(data))])
        path.write_bytes(data[:at] + rng.choice([b"", rng.randbytes(1) + data[at + 1 :]]))
        try:
            np.testing.assert_allclose(in_order(in_world(e57.read(path))), expected, atol=1e-5)
        except UserError:
            refused += 1
    assert path.exists() and refused > 10
