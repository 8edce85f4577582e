"""Drafts, links, and what Windows and macOS do differently."""

import errno
import os
import subprocess
import sys
import time
from pathlib import Path, PureWindowsPath

import pytest

from meshopt_gltf.cli import main
from meshopt_gltf.common import drafts, files
from meshopt_gltf.common.errors import UserError
from meshopt_gltf.common.options import ReadOptions
from meshopt_gltf.common.records import Record
from meshopt_gltf.formats.gltf.binary import uris
from meshopt_gltf.pgeo import Cache
from meshopt_gltf.pgeo.companion import Companion, Fingerprint, relative
from meshopt_gltf.pipeline.locate_cache import choose_path, find_fresh
from support import convert, one_mesh
from systems import second_name, symlink

SHARE = PureWindowsPath(r"\\Server\Art\models")
WRITER = """
import pathlib, sys
from meshopt_gltf.common.files import replacing
with replacing(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


@pytest.fixture
def model(tmp_path):
    return one_mesh().write(tmp_path / "a.glb")


def test_a_draft_stays_while_it_is_written_and_goes_once_its_writer_is_killed(model, tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "b.pgeo"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        (draft,) = tmp_path.glob(".*.tmp")
        os.utime(draft, (0, 0))
        convert(model)
        assert draft.exists()
        writer.kill()
    convert(model)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.glb", "a.pgeo"]


def test_the_first_release_s_drafts_go_once_they_are_idle(model, tmp_path):
    idle, busy, foreign = (tmp_path / f".{n}.pgeo.tmp" for n in ("a" * 16, "b" * 16, "notes"))
    for path in (idle, busy, foreign):
        path.touch()
    for path in (idle, foreign):
        os.utime(path, (0, 0))
    convert(model)
    assert set(tmp_path.glob(".*")) == {busy, foreign}


def test_a_build_spares_another_draft_of_the_same_process(tmp_path):
    with files.replacing(tmp_path / "a.pgeo") as (_, file):
        file.write(b"whole")
        drafts.clear_abandoned(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]


@pytest.mark.parametrize("dangling", [False, True])
def test_a_cache_is_written_through_its_link(model, tmp_path, dangling):
    link, real = model.with_suffix(".pgeo"), tmp_path / "big/disk/real.pgeo"
    real.parent.mkdir(parents=True)
    if not dangling:
        real.write_bytes(b"previous")
    symlink(link, real)
    convert(model, choose_path(model, None))
    assert link.is_symlink() and Cache(real).companion.freshness() == "fresh"
    assert find_fresh(model, ReadOptions(), None).path == link


def test_a_link_to_another_kind_of_file_is_refused(model, tmp_path):
    (tmp_path / "work.blend").write_bytes(b"work")
    symlink(model.with_suffix(".pgeo"), "work.blend")
    with pytest.raises(UserError, match="would be overwritten"):
        convert(model)


@pytest.mark.parametrize(("refusals", "content"), [(3, b"new"), (1000, b"old")])
def test_replacing_waits_a_while_for_a_scanner(tmp_path, monkeypatch, refusals, content):
    target, replace, pauses = tmp_path / "a.pgeo", Path.replace, []
    target.write_bytes(b"old")

    def held(draft, target):
        if len(pauses) < refusals:
            raise PermissionError(errno.EACCES, "in use")
        replace(draft, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(time, "sleep", pauses.append)
    try:
        with files.replacing(target) as (_, file):
            file.write(b"new")
    except PermissionError:
        assert 1 < sum(pauses) < 10
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_a_folder_that_refuses_is_asked_once(tmp_path, monkeypatch):
    attempts = []

    def refuse(path, *_):
        attempts.append(path)
        raise PermissionError(errno.EACCES, "denied")

    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(Path, "open", refuse)
        patch.setattr(os, "open", refuse)  # on Windows
        files.check_writable(tmp_path)
    assert len(attempts) == 1


@pytest.mark.parametrize("names", [("Rock", "rock"), ("caf\u00e9", "cafe\u0301")])
def test_caches_that_the_folder_takes_for_one_are_refused(tmp_path, capsys, monkeypatch, names):
    sources = []
    for folder, name in zip((tmp_path / "one", tmp_path / "two"), names, strict=True):
        folder.mkdir()
        sources.append(str(one_mesh().write(folder / f"{name}.glb")))
    if not files.ignores_case(tmp_path):
        assert main(["cache", *sources, "-o", str(tmp_path)]) == 0
        assert len(list(tmp_path.iterdir())) == 4
        monkeypatch.setattr("meshopt_gltf.cli.cache.ignores_case", lambda _: True)
    assert main(["cache", *sources, "-o", str(tmp_path)]) == 1
    assert "same name" in capsys.readouterr().err


def test_a_model_finds_its_cache_under_another_spelling_of_its_name(model):
    cache = convert(model)
    assert find_fresh(second_name(model, "a.GLB"), ReadOptions(), None).path == cache.path


@pytest.mark.parametrize(
    "uri",
    ["a.bin", "//server/art/models/a.bin", "file://SERVER/Art/models/a.bin", str(SHARE / "a.bin")],
)
def test_a_model_on_a_share_finds_its_files_there(uri):
    assert uris.resolve(Record({"uri": uri}, "buffer 0"), SHARE) == SHARE / "a.bin"


@pytest.mark.parametrize("folder", [SHARE, PureWindowsPath("C:/models")])
@pytest.mark.parametrize(
    "uri",
    [
        *("//other/art/a.bin", "//server/art2/a.bin", "file://other/art/a.bin", "//server"),
        *(r"\\?\UNC\other\art\a.bin", r"\\.\pipe\a", r"\??\UNC\other\art\a", "%5C%5Cother/art/a"),
    ],
)
def test_a_model_cannot_name_another_share(uri, folder):
    with pytest.raises(UserError, match="not a local file"):
        uris.resolve(Record({"uri": uri}, "buffer 0"), folder)


def test_a_cache_elsewhere_follows_its_companion_only_to_a_share_that_the_user_opened(model):
    assert relative(SHARE / "a.glb", PureWindowsPath("C:/caches")) == "//Server/Art/models/a.glb"
    prints = (Fingerprint("//Server/Art/models/a.glb", 0, 0, 0),)
    assert Companion(model.parent, prints, None).path is None
    assert Companion(model.parent, prints, None).trusting(model).path is None
    assert Companion(model.parent, prints, None, (SHARE / "a.glb",)).path.name == "a.glb"
