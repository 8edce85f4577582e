"""A rebuild takes the meshes that have not changed from the old cache, to the same bytes."""

import zlib

import numpy as np
import pytest

from cache_parts import Opened
from glb import Glb
from meshopt_gltf.cli import main
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.options import CacheOptions
from meshopt_gltf.lod import build
from meshopt_gltf.lod.graph import SOURCE
from meshopt_gltf.model.scene import ImageLoss
from meshopt_gltf.pgeo import Cache
from meshopt_gltf.pgeo.paged_mesh import PagedMesh
from meshopt_gltf.pipeline import image_sizes
from meshopt_gltf.pipeline.build_cache import Origin, cache_scene
from shapes import Random, torus
from support import ASSETS, convert, one_mesh
from textured_site import square


def fresh_bytes(source, **options):
    target = source.with_name("fresh.pgeo")
    target.unlink(missing_ok=True)
    return convert(source, target, **options).path.read_bytes()


def from_the_source(tasks):
    """The triangles of the tasks that began with a mesh's own."""
    first = [task for task in tasks if (task.runs.table["source"] == SOURCE).all()]
    return sum(len(task.runs.triangles) for task in first)


@pytest.mark.parametrize("has_sections", [False, True])
def test_only_the_tile_that_changed_is_simplified_again(write_site, tasks, request, has_sections):
    if has_sections:
        request.getfixturevalue("small_tasks")
    before = convert(write_site(64_000)).path.read_bytes()
    tasks.clear()
    rebuilt = convert(source := write_site(64_000, dented=5))
    assert from_the_source(tasks) == rebuilt.meshes[5].triangles
    assert before != rebuilt.path.read_bytes() == fresh_bytes(source)


@pytest.mark.parametrize("triangles", [300, 3000, 12_000])
def test_tiles_too_small_for_levels_of_their_own_are_reused_alike(write_site, triangles):
    convert(write_site(triangles))
    source = write_site(triangles, dented=2)
    assert convert(source).path.read_bytes() == fresh_bytes(source)


def test_leaves_that_have_grown_are_reused_alike(tmp_path):
    """Two halves of a ring meet, and each has loose cards, whose vertices move as they regrow."""
    (arrays, faces), rng, glb = torus(Random(0), 800, 2), Random(1), Glb()
    for half in np.array_split(faces, 2):
        cards = rng.uniform(-3, 3, (1500, 1, 3)) + 0.3 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
        positions = np.vstack([arrays["POSITION"], cards.reshape(-1, 3)])
        indices = np.append(half, len(arrays["POSITION"]) + np.arange(4500))
        glb.node("Half", mesh=glb.mesh("Half", {"POSITION": positions}, indices))
    made = convert(source := glb.write(tmp_path / "a.glb"))
    shared = range(made.meshes[0].own_groups, len(made.graphs[0].groups))
    assert any(made.patch(0, group).moved is not None for group in shared)
    assert convert(source).path.read_bytes() == fresh_bytes(source)


def test_a_merged_folder_rebuilds_one_file(tmp_path, tasks):
    (folder := tmp_path / "site").mkdir()

    def write(number, seed):
        glb = Glb()
        glb.node("Scan", mesh=glb.mesh("Scan", *torus(Random(seed), 1800, 2)))
        glb.write(folder / f"{number}.glb")

    for number in range(6):
        write(number, number)
    assert main(["cache", str(folder), "--merge"]) == 0
    write(3, 9)
    tasks.clear()
    assert main(["cache", str(folder), "--merge"]) == 0
    assert from_the_source(tasks) == 1800
    assert main(["cache", str(folder), "--merge", "-o", str(tmp_path / "fresh.pgeo")]) == 0
    assert (tmp_path / "site.pgeo").read_bytes() == (tmp_path / "fresh.pgeo").read_bytes()


@pytest.mark.parametrize("options", [{"lz4_level": 1}, {"quantize_bits": 12}])
def test_other_settings_reuse_nothing(write_site, options):
    convert(source := write_site())
    assert convert(source, **options).path.read_bytes() == fresh_bytes(source, **options)


def test_damage_to_the_old_cache_is_not_carried_over(write_site, rounds):
    path = convert(source := write_site(8000)).path
    sound = path.read_bytes()
    for at in Random(0).randint(len(sound), size=rounds(4)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        assert convert(source).path.read_bytes() == sound


def test_images_are_not_scaled_again(tmp_path, monkeypatch):
    source, target = ASSETS / "plain/still-life.glb", tmp_path / "a.pgeo"
    made = convert(source, target)
    assert made.images
    before = target.read_bytes()
    monkeypatch.delattr(image_sizes, "sizes_of")
    assert convert(source, target).path.read_bytes() == before


def test_sizes_whose_loss_was_not_measured_are_made_again(tmp_path, monkeypatch):
    source, target = square(0).write(tmp_path / "a.glb"), tmp_path / "a.pgeo"
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(image_sizes.LossMeter, "loss_of", lambda *_: ImageLoss())
        assert {size.loss for size in convert(source, target).images[0].sizes} == {ImageLoss()}
    assert all(size.loss.brightness < 0.1 for size in convert(source, target).images[0].sizes[1:])


def test_the_revision_is_raised_whenever_the_levels_change(tmp_path):
    """Or a rebuild would keep old ones. If this fails, raise it, and note the new checksum here."""
    made = convert(ASSETS / "packed/still-life-kept.glb", tmp_path / "a.pgeo")
    checksum = zlib.crc32(made.tables.groups.tobytes() + made.tables.runs.tobytes())
    assert (build.REVISION, checksum) == (6, 544694388)


def test_a_cloud_that_is_copied_from_its_cache_keeps_its_metadata_and_its_ranges(tmp_path):
    points = Random(0).rand(3000, 3)
    glb, metadata = one_mesh({"POSITION": points}, None, mode=0), {"coordinate_system": "EPSG:4978"}
    opened = Opened(convert(glb.write(tmp_path / "a.glb")).path)
    opened.description["meshes"][0]["metadata"] = metadata
    old = Cache(opened.write(tmp_path / "old.pgeo"))
    scene, (mesh,) = old.scene()
    mesh.load = None  # so that it can only be copied
    origin = Origin(sources={mesh: PagedMesh(old, 0)})
    new = run_to_end(cache_scene(scene, tmp_path / "new.pgeo", CacheOptions(), Report(), origin))
    assert new.load(0).metadata == metadata
    assert new.meshes[0].point_ranges == old.meshes[0].point_ranges != ()
