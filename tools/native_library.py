"""Compile meshoptimizer and our kernels into one shared library, for any platform, with Zig."""

import platform
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import sdists

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "addon" / "native" / "src"
VERSION = tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"]

UNITS = (
    "indexcodec",
    "indexgenerator",
    "vcacheoptimizer",
    "vertexcodec",
    "vertexfilter",
)

# Blender's name for each platform: Zig's name for it, and the library's suffix there.
TARGETS = {
    "linux-x64": ("x86_64-linux-gnu.2.28", ".so"),
    "linux-arm64": ("aarch64-linux-gnu.2.28", ".so"),
    "windows-x64": ("x86_64-windows-gnu", ".dll"),
    "windows-arm64": ("aarch64-windows-gnu", ".dll"),
    "macos-x64": ("x86_64-macos.11.0", ".dylib"),
    "macos-arm64": ("aarch64-macos.11.0", ".dylib"),
}
FLAGS = (
    "-shared",
    "-std=c++17",
    "-O3",
    "-s",
    "-DNDEBUG",
    "-fno-math-errno",
    "-ffp-contract=off",  # fused multiply-adds would round differently from numpy
    "-fvisibility=hidden",
    "-fvisibility-global-new-delete=force-hidden",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
)
X86_FLAGS = (
    "-mcpu=x86_64_v2",  # as Blender needs
    "-fomit-frame-pointer",  # the simplifier is short of registers
)


def build(target: str, folder: Path) -> None:
    """Put the library for `target`, and meshoptimizer's licence, in `folder`."""
    triple, suffix = TARGETS[target]
    library = folder / f"meshopt_gltf-{VERSION}{suffix}"
    for outdated in set(folder.glob(f"meshopt_gltf*{suffix}")) - {library}:
        outdated.unlink()  # or it would be packaged too
    inputs = [Path(__file__), Path(sdists.__file__), *KERNELS.iterdir()]
    if library.exists() and library.stat().st_mtime > max(p.stat().st_mtime for p in inputs):
        return
    source = sdists.unpacked("meshoptimizer") / "src"
    export = (
        "__declspec(dllexport)" if suffix == ".dll" else '__attribute__((visibility("default")))'
    )
    units = [*(source / f"{unit}.cpp" for unit in UNITS), *sorted(KERNELS.glob("*.cpp"))]
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", triple, *FLAGS]
    compiler += X86_FLAGS if triple.startswith("x86_64") else ()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:  # Windows builds leave a .lib too
        built = Path(scratch, library.name)
        subprocess.run(
            [*compiler, f"-DMESHOPTIMIZER_API={export}", f"-I{source}", *units, "-o", built],
            check=True,
        )
        built.replace(library)
    header = (source / "meshoptimizer.h").read_text()
    (folder / "LICENSE.meshoptimizer.txt").write_text(header[header.rindex("/**") :])


def this_platform() -> str:
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    processor = "arm64" if platform.machine().lower() in {"arm64", "aarch64"} else "x64"
    return f"{system}-{processor}"


def build_for_this_machine() -> None:
    build(this_platform(), ROOT / "addon" / "native" / "lib")


if __name__ == "__main__":
    build_for_this_machine()
