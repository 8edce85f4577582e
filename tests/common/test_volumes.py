"""Folders, drives and files as Windows and macOS have them."""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import bpy
import numpy as np
import pytest

import looking
from each_format import write_one_of_each
from meshopt_gltf.cli import main
from meshopt_gltf.common import checksums, files, windows
from meshopt_gltf.common.errors import Report, UserError
from meshopt_gltf.common.sources import SourceChanged, SourceFile
from meshopt_gltf.common.stamps import Stamp
from meshopt_gltf.formats.gltf.ktx2 import encode_png
from meshopt_gltf.pgeo import Cache
from meshopt_gltf.pipeline.folders import models_in
from meshopt_gltf.pipeline.locate_cache import choose_path
from support import convert, one_mesh, textured
from systems import WINDOWS

LETTERS = "Grabung Köln 遺跡 🗿"
only_windows = pytest.mark.skipif(not WINDOWS, reason="it is about Windows' own rules")


@pytest.fixture(params=["letters", "share"])
def folder(request, tmp_path):
    """A folder whose name is in no single code page, here or on a network share."""
    if request.param == "letters":
        (tmp_path / LETTERS).mkdir()
        yield tmp_path / LETTERS
    elif share := os.environ.get("MESHOPT_GLTF_TEST_SHARE"):
        with tempfile.TemporaryDirectory(prefix=LETTERS, dir=share) as made:
            yield Path(made)
    else:
        pytest.skip("MESHOPT_GLTF_TEST_SHARE names no folder on a network share")


@pytest.fixture
def fat(monkeypatch):
    """Stamp files as FAT does, in steps of two seconds and with no change time."""

    def stamp(status, _):
        modified = status.st_mtime_ns // 2_000_000_000 * 2_000_000_000
        return Stamp(status.st_size, modified, modified, 1)

    monkeypatch.setattr(Stamp, "_from", staticmethod(stamp))


@contextmanager
def held_by_another_program(path):
    """Keep a file open as most Windows programs do while they save, sharing it with nobody."""
    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.CreateFileW.restype = ctypes.c_ssize_t
    generic_write, open_existing = 0x4000_0000, 3
    handle = kernel32.CreateFileW(str(path), generic_write, 0, None, open_existing, 0, None)
    assert handle != -1
    try:
        yield
    finally:
        kernel32.CloseHandle(ctypes.c_void_p(handle))


def test_each_format_opens_from_the_folder(load, folder, tmp_path):
    for path in write_one_of_each(tmp_path / "written"):
        source = Path(shutil.copy(path, folder / f"{LETTERS} {path.name}"))
        load(source, write_cache=True)
        cache = Cache(source.with_suffix(".pgeo"))
        assert [mesh.vertices for mesh in cache.meshes] == [3]
        assert cache.companion.freshness() == "fresh"


def test_a_textured_model_is_imported_saved_and_exported_in_the_folder(load, folder):
    (folder / f"{LETTERS}.png").write_bytes(encode_png(np.full((4, 4, 3), 255, np.uint8)))
    source = textured(f"{LETTERS}.png").write(folder / f"{LETTERS}.gltf")
    assert "Warning" not in load(source, triangle_budget=9, pack_images=False)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
    assert looking.pixels(bpy.data.images[0]).min() == 1
    bpy.ops.export_scene.meshopt_gltf(filepath=str(folder / f"{LETTERS} out.glb"))
    bpy.ops.wm.read_homefile(use_empty=True)
    load(folder / f"{LETTERS} out.glb")
    assert (looking.drawn_triangles(), looking.pixels(bpy.data.images[0]).min()) == (1, 1)


def test_the_command_line_prints_any_name_into_a_pipe_of_any_code_page(tmp_path):
    source = one_mesh().write(tmp_path / f"{LETTERS}.glb")
    command = [sys.executable, "-m", "meshopt_gltf", "cache", source]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, capture_output=True, encoding="cp1252")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Grabung Köln" in done.stdout


@only_windows
def test_wildcards_are_expanded_as_a_unix_shell_would(tmp_path):
    for name in ("a [1].glb", "b [1].glb", "c.glb"):
        one_mesh().write(tmp_path / name)
    assert main(["cache", str(tmp_path / "* [1].glb")]) == 0
    assert sorted(path.stem for path in tmp_path.glob("*.pgeo")) == ["a [1]", "b [1]"]


def test_the_top_of_a_drive_gives_no_deleted_models(tmp_path):
    for name in ("$RECYCLE.BIN", "System Volume Information", "scans"):
        (tmp_path / name).mkdir()
        one_mesh().write(tmp_path / name / "a.glb")
    assert models_in([tmp_path], Report()) == (tmp_path / "scans/a.glb",)


@only_windows
def test_a_path_beyond_the_limit_is_explained_or_avoided(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "_allows_long_paths", lambda: False)
    (deep := tmp_path / ("x" * (245 - len(str(tmp_path))))).mkdir()
    source = one_mesh().write(deep / "a.glb")  # which fits, though a draft beside it does not
    for model in (source, deep / f"{'a' * 20}.glb"):
        with pytest.raises(UserError, match="Enable Long Paths"):
            convert(model, deep / "a.pgeo" if model == source else tmp_path / "a.pgeo")
    assert choose_path(source, tmp_path / "caches").parent == tmp_path / "caches"


def test_a_long_path_works_wherever_the_system_allows_it(tmp_path):
    deep = tmp_path.joinpath(*[LETTERS * 3] * 6)
    try:
        windows.check_path_length(deep)
    except OSError:
        pytest.skip("Windows' long paths are turned off")
    for path in write_one_of_each(deep):
        assert convert(path).companion.freshness() == "fresh"


@only_windows
def test_a_source_that_another_program_holds(tmp_path):
    cache = convert(source := one_mesh().write(tmp_path / "a.glb"))
    with held_by_another_program(source):
        assert cache.companion.freshness() == "fresh"
        with pytest.raises(UserError) as refusal:
            convert(source, tmp_path / "b.pgeo")
    sharing_violation = 32
    assert ctypes.FormatError(sharing_violation).rstrip(".") in str(refusal.value)


def test_a_source_can_be_moved_while_it_is_read(tmp_path):
    source = one_mesh().write(tmp_path / "a.glb")
    with suppress(SourceChanged), SourceFile(source).opened():
        source.rename(tmp_path / "b.glb")
    assert not source.exists()


@only_windows
def test_a_cache_that_another_program_holds_stays_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_REPLACE_PAUSES", ())
    cache = convert(source := one_mesh().write(tmp_path / "a.glb"))
    before = cache.path.read_bytes()
    with cache.path.open("rb"), pytest.raises(UserError, match="open in another program"):
        convert(source)
    assert cache.path.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.glb", "a.pgeo"]


def test_files_without_numbers_are_told_apart(tmp_path, monkeypatch):
    """WebDAV and some cloud drives give every file the number 0."""
    first, second = (one_mesh().write(tmp_path / name) for name in ("a.glb", "b.glb"))
    convert(first, tmp_path / "only.pgeo")
    first.write_bytes(b"overwritten")
    stat = Path.stat

    def unnumbered(path, **options):
        kind, (fields, named) = stat(path, **options).__reduce__()
        return kind((fields[0], 0, *fields[2:]), named)

    monkeypatch.setattr(Path, "stat", unnumbered)
    assert files.same_file(first, tmp_path / "." / "a.glb")
    assert not files.same_file(first, second)
    convert(second)
    with pytest.raises(UserError, match="only copy"):
        convert(second, tmp_path / "only.pgeo")


@pytest.mark.usefixtures("fat")
def test_on_fat_a_change_that_keeps_the_size_and_date_is_noticed(load, tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "_WORTH_SAVING", 0)
    monkeypatch.setattr(checksums, "_folder", lambda: tmp_path / "checksums")
    source = tmp_path / "a.obj"
    for width in (1, 2, 2, 3):
        source.write_text(f"v 0 0 0\nv {width} 0 0\nv 0 1 0\nf 1 2 3\n")
        os.utime(source, (10**9, 10**9))
        bpy.ops.wm.read_homefile(use_empty=True)
        load(source, triangle_budget=9)
        assert bpy.context.object.dimensions.x == width
    assert not (tmp_path / "checksums").exists()


def test_on_fat_each_render_reads_the_source_for_its_first_frame_only(proxy, fat, monkeypatch):
    reads, checksum, scene = [], SourceFile.checksum, bpy.context.scene
    monkeypatch.setattr(Stamp, "wait_for_next_tick", lambda _: None)
    monkeypatch.setattr(SourceFile, "checksum", lambda file: reads.append(file) or checksum(file))
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.render.resolution_percentage, scene.render.filepath = 1, bpy.app.tempdir
    counts = []
    for scene.frame_end in (1, 3):
        reads.clear()
        bpy.ops.render.render(animation=True)
        counts.append(len(reads))
    assert counts[0] == counts[1] > 0


@pytest.mark.usefixtures("fat")
def test_on_fat_reading_waits_until_another_write_would_get_another_date(tmp_path, monkeypatch):
    (source := tmp_path / "a.obj").touch()
    os.utime(source, (10**9, 10**9))
    monkeypatch.setattr(time, "time_ns", lambda: 10**18 + 500_000_000)
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    SourceFile(source)
    assert pauses == [1.5]
