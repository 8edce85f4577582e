"""From Blender to a cache and back."""

import bpy
import numpy as np
import pytest

import looking
from meshopt_gltf.blender import attributes
from meshopt_gltf.cache import Cache
from scene_sums import differences, measure
from support import ASSETS, ROOT, TRUTH, convert, open_edges, reported, ring


@pytest.fixture
def path(blender, tmp_path):
    return tmp_path / "scene.pgeo"


def export(path, **options):
    assert bpy.ops.export_scene.paged_geometry(filepath=str(path), **options) == {"FINISHED"}
    return Cache(path)


def reopen(path, **options):
    bpy.ops.wm.read_homefile(use_empty=True)
    assert bpy.ops.import_scene.paged_geometry(filepath=str(path), **options) == {"FINISHED"}
    bpy.context.view_layer.update()


def awkward_object(segments=24, custom_normals=False):
    """Quads, triangles and an n-gon, loose parts, and every kind of attribute."""
    import bmesh

    made = bmesh.new()
    made.loops.layers.uv.new("UVMap")
    bmesh.ops.create_uvsphere(
        made, u_segments=segments, v_segments=segments // 2, radius=1, calc_uvs=True
    )
    bmesh.ops.create_circle(made, cap_ends=True, segments=7, radius=2)
    made.verts.ensure_lookup_table()
    made.edges.new((made.verts[0], made.verts.new((0, 0, 3))))
    made.verts.new((0, 0, 4))
    made.to_mesh(mesh := bpy.data.meshes.new("Awkward"))
    rng, face_count = np.random.RandomState(0), len(mesh.polygons)
    for name in ("Red", "Green"):
        mesh.materials.append(bpy.data.materials.new(name))
    mesh.polygons.foreach_set(
        "material_index", (np.arange(face_count) > face_count // 2).astype("i4")
    )
    mesh.polygons.foreach_set("use_smooth", np.arange(face_count) > 5)
    mesh.edges.foreach_set("use_edge_sharp", rng.rand(len(mesh.edges)) < 0.02)
    mesh.edges[3].use_seam = True
    mesh.uv_layers.new(name="Second").active = True
    for name, kind, domain, field, width in (
        ("Paint", "BYTE_COLOR", "CORNER", "color", 4),
        ("Glow", "FLOAT_COLOR", "POINT", "color", 4),
        ("crease_edge", "FLOAT", "EDGE", "value", 1),
        ("Island", "INT8", "FACE", "value", 1),
    ):
        data = mesh.attributes.new(name, kind, domain).data
        values = rng.rand(len(data) * width).astype("f4")
        data.foreach_set(field, (values * 100).astype("i4") if kind == "INT8" else values)
    mesh.color_attributes.active_color_index = 1
    if custom_normals:
        mesh.normals_split_custom_set_from_vertices(
            [(v.normal + v.co.yzx * 0.2).normalized() for v in mesh.vertices]
        )
    bpy.context.collection.objects.link(obj := bpy.data.objects.new("Awkward", mesh))
    return obj


def everything(mesh):
    topology = (".edge_verts", ".corner_vert", ".corner_edge")
    kept = [a for a in mesh.attributes if not a.name.startswith(".") or a.name in topology]
    return {
        "attributes": {a.name: (a.data_type, a.domain, attributes.read(a).tobytes()) for a in kept},
        "faces": looking.faces(mesh),
        "seams": [edge.use_seam for edge in mesh.edges],
        "materials": [material.name for material in mesh.materials],
        "active": (
            mesh.uv_layers.keys(),
            mesh.uv_layers.active.name,
            mesh.color_attributes.active_color_name,
        ),
        "custom normals": mesh.has_custom_normals,
    }


@pytest.mark.parametrize("segments", [24, 200])
@pytest.mark.parametrize("custom_normals", [False, True])
def test_a_mesh_comes_back_exactly(path, segments, custom_normals):
    mesh = awkward_object(segments, custom_normals).data
    expected, normals = everything(mesh), looking.normals(mesh)
    export(path)
    reopen(path)
    mesh = bpy.data.meshes["Awkward"]
    found = everything(mesh)
    for name, value in expected["attributes"].items():
        assert found["attributes"].get(name) == value, name
    assert found == expected
    # Before 4.5 Blender lets custom normals out only as vectors, and rounds them again.
    rounded = custom_normals and bpy.app.version < (4, 5)
    np.testing.assert_allclose(looking.normals(mesh), normals, rtol=0, atol=2e-3 if rounded else 0)


def test_a_version_1_cache_from_blender_still_opens(blender):
    """Written by release 1.0.0 in Blender 4.5. Never regenerate it."""
    mesh = awkward_object(12, custom_normals=True).data
    sizes, places = sorted(map(len, looking.faces(mesh))), looking.positions(mesh)
    reopen(ROOT / "tests/data/version-1-blender.pgeo")
    mesh = bpy.data.meshes["Awkward"]
    assert sorted(map(len, looking.faces(mesh))) == sizes
    np.testing.assert_allclose(
        np.sort(looking.positions(mesh), axis=0), np.sort(places, axis=0), atol=1e-5
    )
    assert {"Paint", "Glow", "crease_edge", "Island", "Second", "sharp_edge"} < set(
        mesh.attributes.keys()
    )
    assert mesh.has_custom_normals


def test_a_proxy_of_a_blender_mesh_is_closed_and_keeps_its_uvs(path):
    bpy.ops.mesh.primitive_torus_add(major_segments=200, minor_segments=100)
    export(path)
    reopen(path, triangle_budget=9000)
    mesh = bpy.data.meshes["Torus"]
    assert 6300 <= len(mesh.polygons) <= 9000
    assert len(mesh.vertices) - len(mesh.edges) + len(mesh.polygons) == 0
    assert open_edges(looking.positions(mesh), looking.triangles(mesh)) == 0
    assert np.ptp(looking.uvs(mesh).reshape(-1, 3, 2), axis=1).max() < 0.5
    assert not mesh.validate()


def test_hierarchy_transforms_and_sharing(path, capfd):
    bpy.ops.object.camera_add(location=(1, 2, 3), rotation=(0.3, 0, 1))
    camera = bpy.context.object
    bpy.ops.mesh.primitive_cube_add(location=(4, 0, 0), rotation=(0, 0.5, 0))
    cube = bpy.context.object
    cube.parent, cube.scale = camera, (1, -2, 3)
    bpy.context.collection.objects.link(twin := cube.copy())
    twin.parent, twin.matrix_parent_inverse = cube, camera.matrix_world.inverted()
    bpy.context.collection.objects.link(follower := cube.copy())
    follower.constraints.new("COPY_LOCATION").target = twin
    bpy.ops.object.light_add()
    bpy.context.view_layer.update()
    expected = {
        o.name: (o.parent and o.parent.name, np.array(o.matrix_world))
        for o in (camera, cube, twin, follower)
    }
    export(path)
    assert "camera objects, light objects" in reported(capfd)
    reopen(path)
    assert (set(bpy.data.objects.keys()), len(bpy.data.meshes)) == (expected.keys(), 1)
    for name, (parent, matrix) in expected.items():
        obj = bpy.data.objects[name]
        assert (obj.parent and obj.parent.name) == parent
        np.testing.assert_allclose(obj.matrix_world, matrix, atol=1e-4)
    assert bpy.data.objects["Cube"].scale[:] == (1, -2, 3)


@pytest.mark.parametrize(
    "name", ["packed/grove-cc-mi.glb", "plain/modes.glb", "packed/still-life-cc.glb"]
)
@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_an_imported_scene_survives_a_cache(load, path, name, instancing):
    load(ASSETS / name, instancing=instancing)
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    export(path)
    reopen(path)
    assert differences(TRUTH[name]) == []


def test_collection_instances_curves_and_modifiers(path):
    bpy.ops.mesh.primitive_cube_add()
    cube, parts = bpy.context.object, bpy.data.collections.new("Parts")
    cube.modifiers.new("Array", "ARRAY")
    parts.objects.link(cube)
    for x in (5, 9):
        bpy.ops.object.collection_instance_add(collection="Parts", location=(x, 0, 0))
    bpy.ops.object.text_add(location=(0, 7, 0))
    expected = measure()
    assert len(export(path).meshes) == 2
    unmodified = export(path.with_name("plain.pgeo"), apply_modifiers=False)
    assert 12 in [mesh.triangles for mesh in unmodified.meshes]
    reopen(path)
    found = measure()
    np.testing.assert_allclose(
        [found["area"], *found["centre"]], [expected["area"], *expected["centre"]], atol=1e-3
    )


def test_in_edit_mode(path):
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.subdivide()
    assert [(mesh.vertices, mesh.triangles) for mesh in export(path).meshes] == [(26, 48)]
    assert bpy.context.mode == "EDIT_MESH"


@pytest.mark.parametrize("how", ["hidden", "excluded"])
def test_what_is_not_shown_is_evaluated_all_the_same(path, how):
    layer = bpy.context.view_layer
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Shelf"))
    layer.active_layer_collection = layer.layer_collection.children["Shelf"]
    bpy.ops.mesh.primitive_cube_add(location=(3, 0, 0))
    bpy.context.object.modifiers.new("Array", "ARRAY")
    bpy.ops.object.text_add()
    expected, before = measure(), looking.datablocks()
    for obj in bpy.data.objects:
        obj.hide_set(True)
    layer.layer_collection.children["Shelf"].exclude = how == "excluded"
    export(path)
    assert looking.datablocks() == before
    reopen(path)
    np.testing.assert_allclose(measure()["centre"], expected["centre"], atol=1e-4)


def test_an_object_that_is_disabled_in_viewports(path, capfd):
    bpy.ops.mesh.primitive_cube_add(location=(5, 6, 7))
    bpy.context.object.modifiers.new("Array", "ARRAY")
    bpy.context.object.hide_viewport = True
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    bpy.ops.wm.revert_mainfile()
    export(path)
    assert bpy.data.objects["Cube"].hide_viewport
    assert "these will show: Cube" in reported(capfd)
    reopen(path)
    assert (bpy.context.object.location[:], looking.drawn_triangles()) == ((5, 6, 7), 24)


def test_an_edge_attribute_that_has_outlived_its_edges(path):
    (mesh := bpy.data.meshes.new("Dots")).vertices.add(2)
    mesh.attributes.new("crease_edge", "FLOAT", "EDGE")
    bpy.context.collection.objects.link(bpy.data.objects.new("Dots", mesh))
    assert export(path).load(0).vertex_count == 2


def test_transforms_that_are_not_the_objects_own(path):
    bpy.ops.curve.primitive_bezier_circle_add(radius=3)
    track = bpy.context.object
    track.data.use_path, track.data.eval_time = True, 30
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.parent = track
    bpy.ops.mesh.primitive_cone_add(rotation=(0.4, 0.2, 1))
    bpy.context.object.scale = (1, 2, 0)
    bpy.context.view_layer.update()
    expected = {name: np.array(bpy.data.objects[name].matrix_world) for name in ("Cube", "Cone")}
    export(path)
    reopen(path)
    for name, matrix in expected.items():
        np.testing.assert_allclose(bpy.data.objects[name].matrix_world, matrix, atol=1e-4)


def test_a_child_that_is_instanced_on_vertices_appears_only_there(path):
    bpy.ops.mesh.primitive_plane_add()
    plane = bpy.context.object
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.parent, plane.instance_type = plane, "VERTS"
    export(path)
    reopen(path)
    assert looking.drawn_triangles() == 2 + 4 * 12


@pytest.mark.parametrize("quantize", [False, True])
def test_values_that_are_not_finite_become_zero(path, capfd, quantize):
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.data.uv_layers[0].uv[0].vector = (np.nan, 0)
    assert export(path, quantize=quantize).load(0).attributes["UVMap"].values()[0].tolist() == [
        0,
        0,
    ]
    assert "not finite in: Cube (UVMap)" in reported(capfd)


def test_materials_of_one_name_stay_apart(load, path):
    glb = ring(200)
    glb.doc["materials"][1]["name"] = "Red"
    load(glb, write_cache=True)
    bpy.ops.import_scene.paged_geometry(filepath=str(path.with_name("model.pgeo")))
    colors = [material.diffuse_color[:3] for material in bpy.context.object.data.materials]
    assert colors == [(1, 0, 0), (0, 0, 1)]


def test_what_to_include(path):
    for name in ("Hidden", "Filed", "Picked"):
        bpy.ops.mesh.primitive_cube_add()
        bpy.context.object.name = name
    bpy.data.objects["Hidden"].hide_set(True)
    bpy.data.collections.new("Drawer").objects.link(bpy.data.objects["Filed"])

    def names(**options):
        return sorted(node.name for node in export(path, **options).scene()[0].nodes)

    assert names() == ["Filed", "Hidden", "Picked"]
    assert names(use_visible=True) == ["Filed", "Picked"]
    assert names(use_selection=True) == ["Picked"]
    assert names(collection="Drawer") == ["Filed"]
    with pytest.raises(RuntimeError, match="no collection named 'Shelf'"):
        names(collection="Shelf")


def test_it_is_a_collection_exporter(path):
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Set"))
    layer = bpy.context.view_layer
    bpy.ops.mesh.primitive_monkey_add()
    layer.active_layer_collection = layer.layer_collection.children["Set"]
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.collection.exporter_add(name="IO_FH_paged_geometry")
    settings = bpy.data.collections["Set"].exporters[0].export_properties
    settings.filepath, settings.lz4_preset = str(path), "SMALLEST"
    bpy.ops.collection.export_all()
    assert ([mesh.name for mesh in Cache(path).meshes], Cache(path).lz4_level) == (["Cube"], 12)


@pytest.mark.parametrize("level", [-3, 0, 2, 13])
def test_a_wrong_level_is_refused_and_not_clamped(path, level):
    bpy.ops.mesh.primitive_cube_add()
    previous = export(path).path.read_bytes()
    assert Cache(path).lz4_level == 9
    with pytest.raises(RuntimeError, match=f"LZ4 level {level} "):
        export(path, lz4_level=level)
    with pytest.raises(RuntimeError, match=f"LZ4 level {level} "):
        bpy.ops.import_scene.meshopt_gltf(
            filepath=str(ASSETS / "plain/cube.glb"), write_cache=True, lz4_level=level
        )
    assert path.read_bytes() == previous


def test_materials_come_from_the_open_file_then_the_companion(path, capfd):
    awkward_object()
    bpy.data.materials["Green"].diffuse_color = (0, 1, 0, 1)
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    export(path)
    bpy.ops.wm.read_homefile(use_empty=True)
    red = bpy.data.materials.new("Red")
    bpy.ops.import_scene.paged_geometry(filepath=str(path))
    first, second = bpy.data.meshes["Awkward"].materials
    assert (first, second.diffuse_color[:], second.library) == (red, (0, 1, 0, 1), None)
    assert "Warning" not in reported(capfd)

    path.with_suffix(".blend").write_bytes(b"changed")
    reopen(path)
    report = reported(capfd)
    assert "The companion scene.blend has changed" in report
    assert "plain stand-ins for materials that were not found: Red, Green" in report


def test_a_cache_of_a_gltf_takes_its_materials(path):
    convert(ASSETS / "packed/still-life-cz.glb", path)
    reopen(path)
    assert differences(TRUTH["packed/still-life-cz.glb"]) == []
