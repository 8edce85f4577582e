"""The zip, the bare repository and the wheel, each installed where there is nothing else."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

import build_extension
import native_library
from each_format import write_one_of_each
from meshopt_gltf.pgeo import Cache
from support import ASSETS, ROOT
from systems import WINDOWS

PLATFORM = native_library.this_platform()
COMPILED, PURE = (5, 1) if PLATFORM == "macos-x64" else (6, 2)  # bundled packages
BLENDERS_PACKAGES = ("bpy", "numpy", "zstandard", "requests")
BLENDERS_PACKAGES += ("urllib3", "idna", "certifi", "charset_normalizer")  # for requests
pytestmark = pytest.mark.skipif(
    PLATFORM not in {"linux-x64", "windows-x64", "macos-arm64", "macos-x64"},
    reason="not all of the zip's wheels exist for this platform",
)


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_environment(folder):
    """Returns its site-packages and its folder of programs."""
    venv.create(folder)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    return Path(paths["purelib"]), Path(paths["scripts"])


def share_with(site, installed):
    """Link a package into another environment. Windows may not allow symbolic links."""
    if not WINDOWS:
        (site / installed.name).symlink_to(installed)
    elif installed.is_dir():
        shutil.copytree(installed, site / installed.name, copy_function=link_or_copy)
    else:
        link_or_copy(installed, site / installed.name)


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:  # it is on another drive
        shutil.copy(source, target)


@pytest.fixture
def scans(tmp_path):
    return write_one_of_each(tmp_path / "scans")[0].parent


@pytest.fixture
def clean_blender(tmp_path):
    """Run installed_check.py with an empty user folder, in an environment of bpy and its needs."""
    site, programs = new_environment(tmp_path / "venv")
    for name in BLENDERS_PACKAGES:
        distribution = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            share_with(site, Path(distribution.locate_file(top)))
    (tmp_path / "user").mkdir()
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path / "user"), "PYTHONPATH": ""}
    script = Path(__file__).with_name("installed_check.py")
    python = programs / "python"
    return lambda *arguments: call(python, script, *arguments, cwd=tmp_path, env=environment)


def repository_files():
    if not shutil.which("git"):
        pytest.skip("it needs git")
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    return [name for name in listed.split("\0") if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return build_extension.build(PLATFORM, tmp_path_factory.mktemp("dist"))


@pytest.mark.skipif(
    importlib.metadata.version("bpy").startswith("4.2"), reason="it crashes in read_userpref"
)
@pytest.mark.parametrize("release", ["release-1.0", "release-1.0-format-2"])
def test_the_zip_keeps_the_preferences_of_each_release(clean_blender, archive, release):
    saved = ROOT / "tests/data" / release / "userpref.blend"
    assert "all checks passed" in clean_blender("check_upgrade", archive, saved)


def test_blenders_exporter_calls_the_hooks_of_the_zip(clean_blender, archive):
    assert "all checks passed" in clean_blender("check_exporter_hooks", archive, ASSETS)


def test_the_zip_installs_and_does_everything(clean_blender, archive, scans):
    names = zipfile.ZipFile(archive).namelist()
    count = COMPILED * len(build_extension.pythons(PLATFORM)) + PURE
    assert sum(name.endswith(".whl") for name in names) == count
    assert "all checks passed" in clean_blender("check_features", archive, "native", ASSETS, scans)


def test_the_zip_credits_each_wheel_and_the_code_inside_it(archive):
    with zipfile.ZipFile(archive) as opened:
        names = [name for name in opened.namelist() if "LICENSE" in name]
        notices = "".join(opened.read(name).decode() for name in names)
        wheels = [Path(name).name for name in opened.namelist() if name.endswith(".whl")]
    for wheel in wheels:
        assert any(name.startswith(f"licenses/{wheel.partition('-')[0]}-") for name in names)
    credited = ["Arseny Kapoulkine", "Yann Collet", "Steeve Morin", "Binomial", "Montaigu"]
    credited += ["laz 0.", "pyo3 0.", "rayon 1.", "byteorder 1."]
    if PLATFORM != "macos-x64":
        credited += ["Boost Software License", "Daniel Bahr", "Xerces-C++"]
    assert [name for name in credited if name not in notices] == []


def test_the_oldest_blender_picks_wheels_that_it_can_load(archive):
    """4.2.0 takes the name that sorts last for each package, whatever Python it is for."""
    names = sorted(name for name in zipfile.ZipFile(archive).namelist() if name.endswith(".whl"))
    picked = {name.partition("-")[0]: name for name in names}
    assert len(picked) == COMPILED + PURE
    assert all("-cp311-" in name or "-none-any" in name for name in picked.values())


def test_a_zip_of_the_bare_repository_imports_on_numpy(clean_blender, tmp_path, scans):
    with zipfile.ZipFile(tmp_path / "bare.zip", "w") as archive:
        for name in repository_files():
            archive.write(ROOT / name, f"meshopt-gltf-main/{name}")
    output = clean_blender("check_features", tmp_path / "bare.zip", "numpy", ASSETS, scans)
    assert "The slower numpy decoder was used, because the native library is not part" in output
    assert "all checks passed" in output


@pytest.mark.skipif(sys.version_info[:2] != (3, 13), reason="once is enough: it needs no Blender")
def test_pip_installs_a_git_url_and_a_wheel(tmp_path, scans):
    repository = tmp_path / "repository"
    for name in repository_files():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_bytes((ROOT / name).read_bytes())
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.invalid commit -m test",
    ):
        call("git", *command.split(), cwd=repository)
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, repository)
    for number, source in enumerate((f"git+{repository.as_uri()}", next(tmp_path.glob("*.whl")))):
        _, programs = new_environment(folder := tmp_path / f"venv{number}")
        call(sys.executable, "-m", "pip", "--python", folder, "install", source)
        tool, asset = programs / "meshopt-gltf", ASSETS / "packed/worm-cz.glb"
        assert "native (meshoptimizer" in call(tool, "info", asset, cwd=folder)
        assert "236 triangles" in call(tool, "cache", asset, "-o", folder, cwd=folder)
        (caches := folder / "caches").mkdir()
        call(tool, "cache", scans, "-o", caches, cwd=folder)
        built = {path.stem: Cache(path).meshes[0].vertices for path in caches.iterdir()}
        assert built == {path.stem: 3 for path in scans.iterdir()}


def test_enabling_loads_nothing_heavy():
    script = (
        "import bpy, os, sys, meshopt_gltf; meshopt_gltf.register();"
        "print(*sys.modules, flush=True); os._exit(0)"
    )
    modules = call(sys.executable, "-c", script).split()
    assert not {
        "meshopt_gltf.common.arrays",
        "meshopt_gltf.native",
        "meshopt_gltf.formats.gltf",
        "lz4",
        "PIL",
    } & set(modules)
