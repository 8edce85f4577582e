"""Build each platform's zip, this machine's first, and have Blender's own tool validate it."""

import argparse
import importlib.util
import itertools
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import licences
import native_library

ROOT = native_library.ROOT
WHEEL_PLATFORMS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "windows-arm64": ("win_arm64",),
    "macos-arm64": ("macosx_11_0_arm64",),
    "macos-x64": ("macosx_11_0_x86_64",),
}
_NO_WHEEL = {
    ("opengl-basisu", "windows-arm64"),  # KTX2 textures give a warning there
    ("DracoPy", "windows-arm64"),  # Blender's own importer opens Draco there
    ("lazrs", "windows-arm64"),  # LAZ and E57 files get a message where these are missing
    *itertools.product(("pye57", "pyquaternion"), ("windows-arm64", "macos-x64")),
}


def pythons(platform: str) -> tuple[str, ...]:
    """Blender has Python 3.11 up to 5.0, and then 3.13. The last for Intel Macs is 4.5."""
    return ("3.11",) if platform == "macos-x64" else ("3.11", "3.13")


def wheels(platform: str) -> list[Path]:
    """The dependencies that Blender does not bring itself, at the versions in pyproject.toml."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = [line.partition(";")[0] for line in listed if "==" in line.partition(";")[0]]
    found: list[Path] = []
    for pin in (pin for pin in pins if (pin.partition("==")[0], platform) not in _NO_WHEEL):
        folder = ROOT / "build" / "wheels" / platform / pin
        for python in pythons(platform):
            if not _wheels_for(python, folder):
                options = ["-qq", "--no-deps", "--only-binary=:all:", f"--python-version={python}"]
                options += [f"--platform={tag}" for tag in WHEEL_PLATFORMS[platform]]
                download = ["download", *options, "-d", str(folder), pin]
                subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            found += _wheels_for(python, folder)
    return list(dict.fromkeys(found))


def _wheels_for(python: str, folder: Path) -> list[Path]:
    """List the wheels in a folder that are built for this Python, or are pure."""
    return [*folder.glob(f"*-cp{python.replace('.', '')}-*.whl"), *folder.glob("*-none-any.whl")]


def bundled_name(wheel: Path) -> str:
    """Early releases of Blender 4.2 ignore the Python tag, and take the name that sorts last.

    A build tag puts the wheel for Python 3.13 before the one that they need.
    """
    return wheel.name.replace("-cp313-cp313-", "-0-cp313-cp313-")


def blender_tool(*arguments: object) -> None:
    """Blender's extension tool is a plain script inside the bpy package."""
    bpy = importlib.util.find_spec("bpy")
    assert bpy and bpy.origin, "bpy is not installed"
    script = next(Path(bpy.origin).parent.rglob("bl_pkg/cli/blender_ext.py"))
    command = [sys.executable, str(script), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise RuntimeError(f"Blender's extension tool failed:\n{done.stdout}")


def build(platform: str, folder: Path) -> Path:
    stage = ROOT / "build" / "extension" / platform
    shutil.rmtree(stage, ignore_errors=True)
    shutil.copytree(
        ROOT / "addon", stage / "addon", ignore=shutil.ignore_patterns("lib", "__pycache__")
    )
    for name in ("__init__.py", "LICENSE", "THIRD_PARTY.md"):
        shutil.copy(ROOT / name, stage)
    native_library.build(platform, library := ROOT / "build" / "native" / platform)
    shutil.copytree(library, stage / "addon" / "native" / "lib")

    (stage / "wheels").mkdir()
    for wheel in (bundled := wheels(platform)):
        shutil.copy(wheel, stage / "wheels" / bundled_name(wheel))
    licences.write(bundled, stage / "licenses")
    manifest = (ROOT / "blender_manifest.toml").read_text()
    added = {"platforms": [platform], "wheels": [f"./wheels/{bundled_name(w)}" for w in bundled]}
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in added.items()]
    (stage / "blender_manifest.toml").write_text("".join(lines) + manifest)

    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"meshopt_gltf-{native_library.VERSION}-{platform}.zip"
    blender_tool("build", "--source-dir", stage, "--output-filepath", target)
    blender_tool("validate", target)
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platforms", nargs="*", metavar="PLATFORM", help=", ".join(WHEEL_PLATFORMS))
    chosen = parser.parse_args().platforms or WHEEL_PLATFORMS
    if unknown := set(chosen) - set(WHEEL_PLATFORMS):
        parser.error(
            f"there is no zip for {min(unknown)}. Choose from {', '.join(WHEEL_PLATFORMS)}."
        )

    here, folder = native_library.this_platform(), ROOT / "dist"
    if here in chosen:
        print(f"The zip for this machine is {describe(build(here, folder))}")
        print("Drag it into Blender's window to install it.", flush=True)
    if others := [platform for platform in chosen if platform != here]:
        print(
            "Building the zips for other systems, which takes minutes. Ctrl+C skips them.",
            flush=True,
        )
        for platform in others:
            print(f"  {describe(build(platform, folder))}", flush=True)


def describe(archive: Path) -> str:
    return f"{archive} ({archive.stat().st_size / 1e6:.0f} MB)"


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
