"""Our encoding of custom normals, against Blender's own encoder and decoder."""

import bpy
import numpy as np
import pytest

import looking
from meshopt_gltf.blender.data import mesh_writer
from meshopt_gltf.model.geometry import FLAT, NORMAL, POSITION, Attribute, Geometry
from scene_sums import read
from shapes import Random, grid, torus, unit
from support import one_mesh

pytestmark = pytest.mark.usefixtures("blender")


def ring(rng):
    arrays, faces = torus(rng, 600, 3)
    return arrays["POSITION"], faces


def large_ring(rng):
    """Large enough to be encoded in Blender's own memory."""
    arrays, faces = torus(rng, 18_000, 3)
    return arrays["POSITION"], faces


def far_ring(rng):
    """So far from the origin that rounding turns Blender's face normals."""
    positions, faces = ring(rng)
    return positions + rng.uniform(5e3, 2e4, 3), faces


def sheet(rng):
    uv, faces = grid(12)
    return np.column_stack([uv, 0.05 * rng.randn(len(uv))]), faces


def torn_sheet(rng):
    """With holes, borders that touch in a vertex, and faces wound the other way."""
    positions, faces = sheet(rng)
    faces = np.where(rng.rand(len(faces), 1) < 0.1, faces[:, ::-1], faces)
    return positions, rng.permutation(faces)[: 3 * len(faces) // 4]


def split_sheet(rng):
    positions, faces = sheet(rng)
    return positions[faces.ravel()], np.arange(faces.size).reshape(-1, 3)


def tangle(rng):
    """With edges of many faces, and vertices of many fans."""
    faces = np.unique(np.sort([rng.permutation(25)[:3] for _ in range(150)]), axis=0)
    return rng.randn(25, 3), [rng.permutation(face) for face in rng.permutation(faces)]


def touching_cones(rng):
    """Two closed fans of many corners on one vertex."""
    angles, steps = np.linspace(0, 2 * np.pi, 500, endpoint=False), np.arange(500)
    rim = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles + 1])
    cone = np.column_stack([0 * steps, 1 + steps, 1 + np.roll(steps, -1)])
    faces = np.vstack([cone, np.where(cone, cone + 500, 0)])
    return np.vstack([(0, 0, 0), rim, -rim]), rng.permutation(faces)


def collapsed_sheet(rng):
    """With edges that have no length, and triangles that have no area."""
    positions, faces = sheet(rng)
    for a, b, _ in rng.permutation(faces)[:15]:
        positions[a] = positions[b]
    return positions, faces


def folded_sheet(rng):
    """Flat but folded over itself, so that the normals round some vertices cancel."""
    uv, faces = grid(12)
    return (uv + 0.03 * rng.randn(*uv.shape)) @ rng.randn(2, 3), faces


def polygons(rng):
    """Quads, with a hexagon at the start of each row."""
    x, y = np.mgrid[:9, :9].reshape(2, -1)
    quads = [[v, v + 9, v + 10, v + 1] for v in range(71) if 2 <= v % 9 < 8]
    hexagons = [[v, v + 9, v + 10, v + 11, v + 2, v + 1] for v in range(0, 72, 9)]
    return np.column_stack([x, y, 0.2 * rng.randn(81)]), quads + hexagons


SHAPES = [ring, large_ring, far_ring, sheet, torn_sheet, split_sheet, tangle, touching_cones]
SHAPES += [collapsed_sheet, folded_sheet, polygons]


def geometry_of(positions, faces):
    sizes = np.array([*map(len, faces)], np.int32)
    return Geometry(
        {POSITION: Attribute("FLOAT_VECTOR", "POINT", positions.astype(np.float32))},
        np.concatenate(faces).astype(np.int32),
        face_starts=None if sizes.max() == 3 else np.cumsum(sizes, dtype=np.int32) - sizes,
    )


def filled(geometry, **attributes):
    mesh = bpy.data.meshes.new("Mesh")
    geometry.attributes |= attributes
    mesh_writer.fill(mesh, geometry, "EDITABLE")
    return mesh


def sharp_edges(mesh):
    return np.flatnonzero(read(mesh.edges, "use_edge_sharp", 1, bool)).tolist()


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("domain", ["POINT", "CORNER"])
@pytest.mark.parametrize("shape", SHAPES)
def test_normals_come_back_as_well_as_from_blender_s_encoder(shape, domain, marked, rounds):
    for rng in map(Random, range(rounds(2))):
        geometry = geometry_of(*shape(rng))
        if marked:
            flat, sharp = rng.rand(geometry.face_count), rng.rand(len(geometry.all_edges()[0]))
            geometry.attributes[FLAT] = Attribute("BOOLEAN", "FACE", flat < 0.1)
            geometry.attributes["sharp_edge"] = Attribute("BOOLEAN", "EDGE", sharp < 0.1)
        reference = filled(geometry)
        given = unit(rng.randn(geometry.vertex_count, 3)).astype(np.float32)
        wanted = given[geometry.corners]
        if domain == "CORNER":
            odd = rng.rand(len(wanted)) < 0.1
            wanted[odd] = unit(rng.randn(odd.sum(), 3))
            reference.normals_split_custom_set((given := wanted).tolist())
        else:
            reference.normals_split_custom_set_from_vertices(given.tolist())

        mesh = filled(geometry, **{NORMAL: Attribute("NORMAL", domain, given)})
        assert sharp_edges(mesh) == sharp_edges(reference)
        ours, blender_s = (
            np.linalg.norm(looking.normals(each) - wanted, axis=1) for each in (mesh, reference)
        )
        is_storable = blender_s < 0.02  # a fan without area has no frame to store a normal in
        assert is_storable.mean() > 0.8
        assert (ours - blender_s)[is_storable].max() < 1e-3


@pytest.mark.parametrize("domain", ["POINT", "CORNER"])
def test_a_zero_normal_is_left_to_blender(domain, decoder):
    rng = Random(0)
    geometry = geometry_of(*sheet(rng))
    geometry.attributes[FLAT] = Attribute("BOOLEAN", "FACE", rng.rand(geometry.face_count) < 0.3)
    automatic = filled(geometry)
    count = geometry.vertex_count if domain == "POINT" else len(geometry.corners)
    mesh = filled(geometry, **{NORMAL: Attribute("NORMAL", domain, np.zeros((count, 3), "f4"))})
    np.testing.assert_allclose(looking.normals(mesh), looking.normals(automatic), atol=1e-3)


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    """A smooth sheet of over 100,000 triangles, whose normals are those of its faces."""
    uv, faces = grid(230)
    normals = np.column_stack([np.sin(uv[:, 0] - 0.5), np.cos(uv[:, 0] - 0.5), 0 * uv[:, 0]])
    arrays = {"POSITION": normals + uv[:, 1:] * (0, 0, 1), "NORMAL": normals}
    return one_mesh(arrays, faces[:, ::-1]).write(tmp_path_factory.mktemp("vault") / "vault.glb")


def twist():
    modifier = bpy.context.object.modifiers.new("Twist", "SIMPLE_DEFORM")
    modifier.deform_axis, modifier.angle = "Y", np.pi / 4


def rotate_in_edit_mode():
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.transform.rotate(value=np.pi / 2, orient_axis="X")
    bpy.ops.object.mode_set(mode="OBJECT")


def degrees_from_faces():
    """The mean angle between the evaluated mesh's shading and its triangles."""
    mesh = bpy.context.object.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    corners = read(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3)
    a, b, c = read(mesh.vertices, "co", 3)[corners.T]
    cosines = (looking.normals(mesh)[::3] * unit(np.cross(b - a, c - a))).sum(axis=1)
    return np.degrees(np.arccos(cosines.clip(-1, 1))).mean()


@pytest.mark.parametrize("change", [twist, rotate_in_edit_mode])
@pytest.mark.parametrize("budget", [0, 20_000])
def test_a_large_mesh_s_normals_turn_with_its_faces(load, vault, budget, change):
    load(vault, triangle_budget=budget)
    change()
    assert degrees_from_faces() < 2


def test_they_turn_without_the_library(load, vault, monkeypatch):
    monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", "1")
    load(vault)
    twist()
    assert degrees_from_faces() < 2


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="it has no fast normals")
@pytest.mark.parametrize("from_1_0", [False, True])
def test_a_proxy_keeps_fast_normals_only_if_they_were_chosen(load, vault, from_1_0):
    load(vault, triangle_budget=5000, normals="FAST")
    obj = bpy.context.object
    if from_1_0:  # whose Automatic saved just this
        obj.data.paged_geometry.property_unset("fast_by_choice")
    obj.rotation_mode, obj.rotation_euler.x = "XYZ", 1
    bpy.ops.object.transform_apply()  # which must still not count as an edit
    bpy.ops.object.paged_geometry_full_detail()
    assert len(obj.data.polygons) > 100_000
    assert degrees_from_faces() < 2
    twist()
    assert (degrees_from_faces() < 2) == from_1_0


def test_a_mesh_may_have_more_loose_edges_than_corners():
    rng = Random(0)
    loose = np.column_stack([np.arange(3, 49), np.arange(4, 50)]).astype(np.int32)
    geometry = geometry_of(rng.randn(50, 3), [(0, 1, 2)])
    geometry.loose_edges, given = loose, unit(rng.randn(50, 3)).astype(np.float32)
    mesh = filled(geometry, **{NORMAL: Attribute("NORMAL", "POINT", given)})
    np.testing.assert_allclose(looking.normals(mesh), given[:3], atol=0.01)
