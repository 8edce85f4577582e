"""Arrays beyond the memory limit are mapped from files, wherever the folder for them is."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from meshopt_gltf.common.jobs import run_to_end
from meshopt_gltf.common.windows import extended_length
from meshopt_gltf.native.memory_limit import within_limit

COUNT = 1 << 20


def summing(before=lambda: None):
    yield from ()
    before()
    return int(np.ones(COUNT, np.int32).sum())


def test_a_long_folder_with_any_letters_holds_them_and_is_left_empty(tmp_path):
    folder = tmp_path.joinpath(*["Grabung Köln 遺跡 🗿" * 3] * 7)
    made = Path(extended_length(str(folder))) if sys.platform == "win32" else folder
    made.mkdir(parents=True)
    assert len(str(folder)) > 260
    assert run_to_end(within_limit(summing(), 1, folder)) == COUNT
    assert list(made.iterdir()) == []
    made.rmdir()
    with pytest.raises(MemoryError):
        run_to_end(within_limit(summing(), 1, folder))


def test_a_relative_folder_stays_the_same_when_the_working_one_changes(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path)
    assert run_to_end(within_limit(summing(lambda: os.chdir("..")), 1, Path("scratch"))) == COUNT


@pytest.mark.parametrize(
    ("path", "extended"),
    [
        (r"C:\scans\site", r"\\?\C:\scans\site"),
        ("C:\\", r"\\?\C:"),
        (r"\\server\share\site", r"\\?\UNC\server\share\site"),
        ("\\\\server\\share\\", r"\\?\UNC\server\share"),
        (r"\\?\UNC\server\share\site", r"\\?\UNC\server\share\site"),
        (r"\\.\D:\site", r"\\?\D:\site"),
    ],
)
def test_a_windows_path_takes_the_form_without_a_limit(path, extended):
    assert extended_length(path) == extended
