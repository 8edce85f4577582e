"""What `make demo` and `make extension` tell a new user."""

import os
import re
import subprocess
import sys

import pytest

import build_extension
import native_library
from meshopt_gltf.pgeo import Cache
from support import ROOT


@pytest.mark.skipif(sys.version_info[:2] != (3, 13), reason="once is enough: it renders")
def test_the_demo_prints_only_its_own_lines_and_leaves_what_it_names(tmp_path):
    command = [sys.executable, ROOT / "tools/demo.py", tmp_path]
    # `os.environ` lacks the OCIO variable that our own bpy has set, which another would announce.
    done = subprocess.run(command, env=os.environ, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    headings = [line[:8].strip() for line in done.stdout.splitlines()]
    assert headings == ["Import", "", "Cache", "", "", "", "Files"]
    named = set(re.findall(r"[\w-]+\.(?:blend|png|pgeo)", done.stdout))
    assert named == {path.name for path in tmp_path.iterdir()} - {"terrain.glb"}
    assert Cache(tmp_path / "terrain.pgeo").companion.freshness() == "fresh"


@pytest.mark.parametrize("here", build_extension.WHEEL_PLATFORMS)
def test_this_machine_s_zip_is_named_before_another_is_begun(here, tmp_path, monkeypatch, capsys):
    printed_before = {}

    def build(platform, _):
        printed_before[platform] = capsys.readouterr().out
        (archive := tmp_path / f"{platform}.zip").touch()
        return archive

    monkeypatch.setattr(build_extension, "build", build)
    monkeypatch.setattr(native_library, "this_platform", lambda: here)
    monkeypatch.setattr(sys, "argv", ["build_extension.py"])
    build_extension.main()
    first, second, *_ = printed_before
    assert (first, set(printed_before)) == (here, set(build_extension.WHEEL_PLATFORMS))
    assert str(tmp_path / f"{here}.zip") in printed_before[second]
