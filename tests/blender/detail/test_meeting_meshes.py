"""Meshes that meet stay closed against each other, and meshes may lose all their triangles."""

import bpy
import numpy as np
import pytest
from mathutils.kdtree import KDTree

import looking
import twins
from glb import Glb
from hard_shapes import cards, tiles
from looking import count
from shapes import Random, box, torus, unit
from support import one_mesh, open_edges

operators = bpy.ops.object


def cracks(tolerance=0.0):
    """Among all the meshes, with vertices within `tolerance` taken for one."""
    bpy.context.view_layer.update()
    objects = [obj for obj in bpy.data.objects if obj.type == "MESH" and count(obj)]
    positions = [looking.world_positions(obj) for obj in objects]
    starts = np.cumsum([0, *map(len, positions)])
    faces = [looking.triangles(o.data) + s for o, s in zip(objects, starts, strict=False)]
    positions = np.vstack(positions)
    if tolerance:
        tree = KDTree(len(positions))
        for index, point in enumerate(positions):
            tree.insert(point, index)
        tree.balance()
        positions = positions[[min(f[1] for f in tree.find_range(p, tolerance)) for p in positions]]
    return open_edges(positions, np.vstack(faces))


@pytest.mark.parametrize(
    ("options", "tolerance"), [({}, 0), ({"moved": True}, 1e-5), ({"quantized": True}, 2e-4)]
)
def test_tiles_are_closed_at_any_budget(load, options, tolerance):
    load(tiles(60_000, **options), triangle_budget=20_000)
    for budget in (20_000, 3000, 400, 24):
        operators.paged_geometry_budget(triangle_budget=budget)
        assert 0.6 * budget <= looking.drawn_triangles() <= budget
        assert cracks(tolerance) == 0, budget
        assert not any(mesh.validate() for mesh in bpy.data.meshes)


def test_tiles_are_closed_whichever_are_refined(load):
    load(tiles(60_000), triangle_budget=500)
    looking.add_camera((1, -6, 0))
    operators.paged_geometry_refine(target="CAMERA", pixel_error=10)
    assert 500 < looking.drawn_triangles() < 50_000
    assert cracks() == 0
    operators.paged_geometry_proxy()
    operators.select_all(action="DESELECT")
    (small := bpy.data.objects["Tile 0"]).select_set(True)
    operators.paged_geometry_full_detail()
    assert count(small) == small.data.paged_geometry.source_triangles
    assert looking.drawn_triangles() < 50_000
    assert cracks() == 0


def test_an_object_without_triangles_stays_and_comes_back(load, tmp_path):
    glb = one_mesh(*torus(Random(0), 2000, 2))
    steel = glb.material("Steel")
    for _ in range(20):
        glb.node("Screw", mesh=glb.mesh("Screw", *box(0.002), material=steel))
    load(glb, triangle_budget=100)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.revert_mainfile()
    screw = min(bpy.data.objects, key=count)
    assert count(screw) == 0
    looking.add_camera((0, -0.2, 0))
    operators.paged_geometry_refine(target="CAMERA", pixel_error=1)
    assert (count(screw), screw.data.materials[0].name) == (12, "Steel")
    assert screw.data.uv_layers.keys() == ["UVMap"]


@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_instances_that_have_vanished_still_count(load, instancing):
    glb = Glb()
    mesh = glb.mesh("Pebble", *torus(Random(0), 200, 1))
    glb.instanced("Many", mesh, {"TRANSLATION": Random(0).rand(100, 3)})
    load(glb, triangle_budget=50, instancing=instancing)
    assert looking.drawn_triangles() == 0
    operators.paged_geometry_budget(triangle_budget=5000)
    assert 3000 <= looking.drawn_triangles() <= 5000


@pytest.mark.parametrize("shape", ["monkey", "two-sided", "soup"])
def test_a_valid_mesh_has_a_valid_proxy(load, path, shape):
    if shape == "monkey":
        bpy.ops.mesh.primitive_monkey_add()
    elif shape == "soup":
        faces = np.unique(np.sort([Random(n).choice(60, 3, False) for n in range(900)]), axis=0)
        load(one_mesh({"POSITION": Random(0).rand(60, 3)}, faces))
    else:
        arrays, faces = cards(200, 0.1, 0.1)
        doubled = {"POSITION": np.tile(arrays["POSITION"], (2, 1))}
        load(one_mesh(doubled, np.vstack([faces, faces[:, ::-1] + 800])))
    assert not bpy.context.object.data.validate()
    bpy.ops.export_scene.paged_geometry(filepath=str(path))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.paged_geometry(filepath=str(path), triangle_budget=700)
    for budget in (700, 400, 150, 100, 60, 20, 5):
        operators.paged_geometry_budget(triangle_budget=budget)
        assert count(bpy.context.object) <= budget
        assert not bpy.context.object.data.copy().validate()


@pytest.mark.parametrize("why", ["modifier", "button"])
def test_a_render_is_closed_round_a_tile_at_full_detail(load, tmp_path, why):
    load(tiles(60_000), triangle_budget=500)
    operators.select_all(action="DESELECT")
    (tile := bpy.data.objects["Tile 0"]).select_set(True)
    if why == "modifier":
        tile.modifiers.new("Triangulate", "TRIANGULATE")
    else:
        operators.paged_geometry_full_detail()
    twins.stage(tmp_path, eye=(0, -900, 0), size=8)

    def read(_):
        meshes = [obj.data for obj in bpy.data.objects if obj.type == "MESH"]
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        faces = [looking.triangles(m) + start for m, start in zip(meshes, starts, strict=False)]
        return np.vstack(list(map(looking.positions, meshes))), np.vstack(faces)

    ((positions, faces),) = twins.given_to_engine(read)
    assert tile.data.paged_geometry.source_triangles < len(faces) < 50_000
    assert open_edges(positions, faces) == 0


@pytest.mark.parametrize("order", ["alone", "released", "one by one"])
def test_a_fixed_tile_stays_closed_against_those_that_refine(load, order):
    load(tiles(60_000), triangle_budget=500)
    tile, second, *_ = sorted(
        bpy.data.objects, key=lambda obj: -obj.data.paged_geometry.source_triangles
    )
    if order == "released":
        operators.paged_geometry_fix_detail(triangle_budget=20)
        tile.select_set(False)
        operators.paged_geometry_fix_detail(triangle_budget=0)
    else:
        for obj in [tile] if order == "alone" else [tile, second]:
            looking.select(obj)
            operators.paged_geometry_fix_detail(triangle_budget=20)
    assert cracks() == 0
    size = count(tile)
    operators.select_all(action="SELECT")
    operators.paged_geometry_full_detail()
    assert count(tile) == size < tile.data.paged_geometry.source_triangles / 2
    assert looking.drawn_triangles() > 10_000
    assert cracks() == 0


@pytest.mark.parametrize(("shading", "has_normals"), [("smooth", False), ("flat", True)])
def test_an_object_without_triangles_remembers_its_shading(load, shading, has_normals):
    glb = one_mesh(*torus(Random(0), 2000, 2))
    arrays, faces = box(0.002)
    if has_normals:
        arrays = arrays | {"NORMAL": unit(arrays["POSITION"] - arrays["POSITION"].mean(axis=0))}
    for _ in range(20):
        glb.node("Screw", mesh=glb.mesh("Screw", arrays, faces))
    load(glb, triangle_budget=100)
    screw = next(obj for obj in bpy.data.objects if not count(obj))
    getattr(operators, f"shade_{shading}")()
    operators.paged_geometry_full_detail()
    assert {face.use_smooth for face in screw.data.polygons} == {shading == "smooth"}
