"""Compile meshoptimizer and our kernels into one shared library, for any platform, with Zig."""

import os
import platform
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sdists

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ROOT / "addon" / "native" / "src"
VERSION = tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"]

UNITS = (
    "indexcodec",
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
# For any compiler and any build.
LANGUAGE_FLAGS = (
    "-std=c++17",
    "-fPIC",
    "-fno-math-errno",
    "-ffp-contract=off",  # fused multiply-adds would round differently from numpy
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
)
# For our own sources.
WARNING_FLAGS = (
    "-Werror",
    "-Wall",
    "-Wextra",
    "-Wvla",
    "-Wno-missing-field-initializers",  # the rest of an aggregate is meant to be zero
)
RELEASE_FLAGS = (
    "-O3",
    "-s",
    "-DNDEBUG",
    "-fvisibility-global-new-delete=force-hidden",
)
CLANG_WARNING_FLAGS = ("-Wshadow", "-Wcomma", "-Wconditional-uninitialized")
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
    if is_up_to_date(library):
        return
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", triple, *RELEASE_FLAGS]
    compiler += X86_FLAGS if triple.startswith("x86_64") else ()
    compile_library(library, compiler, CLANG_WARNING_FLAGS)
    header = (meshoptimizer_folder() / "meshoptimizer.h").read_text()
    (folder / "LICENSE.meshoptimizer.txt").write_text(header[header.rindex("/**") :])


def meshoptimizer_folder() -> Path:
    return sdists.unpacked("meshopt") / "vendor" / "meshoptimizer"


def is_up_to_date(library: Path, *more_inputs: Path) -> bool:
    """Return whether the library is newer than its sources and the scripts that build it."""
    inputs = [Path(__file__), Path(sdists.__file__), *KERNELS.iterdir(), *more_inputs]
    return library.exists() and library.stat().st_mtime > max(p.stat().st_mtime for p in inputs)


def compile_library(library: Path, compiler: Sequence[str], warnings: Sequence[str] = ()) -> None:
    """Compile and link with a command that takes GCC's flags. Only our own sources get warnings."""
    source = meshoptimizer_folder()
    is_dll = library.suffix == ".dll"
    export = "__declspec(dllexport)" if is_dll else '__attribute__((visibility("default")))'
    command = [*compiler, *LANGUAGE_FLAGS, f"-DMESHOPTIMIZER_API={export}", f"-isystem{source}"]
    units: dict[Path, tuple[str, ...]] = dict.fromkeys(
        (source / f"{unit}.cpp" for unit in UNITS), ("-w",)
    )
    # Its SIMD filters estimate square roots, which Intel, AMD and Arm each do their own way.
    units[source / "vertexfilter.cpp"] += ("-DMESHOPTIMIZER_NO_SIMD",)
    units |= dict.fromkeys(sorted(KERNELS.glob("*.cpp")), (*WARNING_FLAGS, *warnings))
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:  # Windows leaves a .lib too

        def compile_unit(unit: Path) -> Path:
            compiled = Path(scratch, f"{unit.stem}.o")
            subprocess.run([*command, *units[unit], "-c", unit, "-o", compiled], check=True)
            return compiled

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_unit, units))
        linked = Path(scratch, library.name)
        subprocess.run([*compiler, "-shared", *objects, "-o", linked], check=True)
        linked.replace(library)


def this_platform() -> str:
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    processor = "arm64" if platform.machine().lower() in {"arm64", "aarch64"} else "x64"
    return f"{system}-{processor}"


def build_for_this_machine() -> None:
    build(this_platform(), ROOT / "addon" / "native" / "lib")


if __name__ == "__main__":
    build_for_this_machine()
