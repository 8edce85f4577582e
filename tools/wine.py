"""Run the tests under Wine, on a Windows Python from conda-forge and the Windows `bpy`.

`make test-wine` makes the conda environment, and passes: FOLDER BLENDER [PYTEST ARGUMENT...]
"""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import native_library

ROOT = native_library.ROOT
_DLL_OVERRIDES = (
    "ucrtbase=n,b",  # Microsoft's C runtime, since Wine 8's lacks functions that numpy 2 calls
    # And so its C++ runtime too, as Wine's streams would write past the end of its FILEs.
    "msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1,concrt140,vcomp140=n,b",
    "wbemprox=",  # Wine 8 aborts in the WMI query that Python's `platform` makes from 3.12
    "mscoree,mshtml=",  # or a new prefix offers to download Mono and Gecko
    "winedbg.exe=",  # or a crash waits in the debugger
    "winemenubuilder.exe=",  # which would add to the user's desktop menus
)
# Rust's standard library, and so lazrs, needs this one function of a DLL that Wine 8 lacks.
_BCRYPT_PRIMITIVES = """
unsigned char SystemFunction036(void*, unsigned long);  // RtlGenRandom
__declspec(dllexport) int ProcessPrng(void* data, unsigned long long size) {
    return SystemFunction036(data, size);
}
"""
# The tests run in one child process, so that one that crashes or hangs fails and the rest go on.
_XDIST = "pytest-xdist==3.9.0"
_PYTEST_OPTIONS = (
    "--numprocesses=1",
    "--max-worker-restart=100",
    "--override-ini=faulthandler_timeout=900",
    "--override-ini=faulthandler_exit_on_timeout=true",
)


def run(folder: Path, *command: object) -> int:
    """Run a Windows program in the folder's own Wine prefix, and return its exit status."""
    programs = (folder, folder / "Scripts", folder / "Library/bin", folder / "Library/usr/bin")
    environment = os.environ | {
        "WINEPREFIX": str(folder / "wine"),
        "WINEPATH": ";".join(f"Z:{path}".replace("/", "\\") for path in programs),
        "WINEDLLOVERRIDES": ";".join(_DLL_OVERRIDES),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "PYTHONUTF8": "1",  # as inside Blender
        "MESHOPT_GLTF_TEST_SHARE": r"\\localhost\share",
    }
    # Python does not start under Wine if a standard stream is a Unix file, so all three are pipes.
    with subprocess.Popen(
        ["wine", *map(str, command)],
        cwd=ROOT,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.close()
        while output := os.read(process.stdout.fileno(), 1 << 16):
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return process.returncode


@contextmanager
def windows_library() -> Iterator[None]:
    """Put the Windows zip's library in the package for a while. A wheel must not find it there."""
    native_library.build("windows-x64", built := ROOT / "build" / "native" / "windows-x64")
    (folder := ROOT / "addon" / "native" / "lib").mkdir(exist_ok=True)
    copy = Path(shutil.copy2(next(built.glob("*.dll")), folder))
    try:
        yield
    finally:
        copy.unlink()


def set_up(folder: Path, blender: str) -> None:
    """Install what the README has a Windows user install, with that Python's own pip."""
    if (installed := folder / "installed").exists():
        return
    print(f"Setting up Blender {blender} for Windows. That takes a few minutes.", flush=True)
    shutil.copy(ROOT / "tools" / "wine_startup.py", folder / "Lib" / "sitecustomize.py")
    _build_bcrypt_primitives(folder)
    builders = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    install = (folder / "python.exe", "-m", "pip", "install", "-qq")
    for command in (
        ("winecfg", "-v", "win10"),
        (folder / "python.exe", "-m", "ensurepip"),  # conda on Linux puts pip in the wrong folder
        (*install, *builders, _XDIST, "-r", f"tools/requirements-{blender}.txt"),
        (*install, "--no-build-isolation", "-e", "."),  # isolation would unpack Zig once more
    ):
        if status := run(folder, *command):
            sys.exit(status)
    # Wine takes this folder for the network share \\localhost\share, with no server.
    (folder / "wine/dosdevices/unc/localhost/share").mkdir(parents=True, exist_ok=True)
    installed.touch()


def _build_bcrypt_primitives(folder: Path) -> None:
    (source := folder / "bcryptprimitives.c").write_text(_BCRYPT_PRIMITIVES)
    compiler = (sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu")
    subprocess.run([*compiler, "-shared", source, "-o", source.with_suffix(".dll")], check=True)


def main() -> int:
    folder, blender, *arguments = Path(sys.argv[1]).absolute(), *sys.argv[2:]
    with windows_library():
        set_up(folder, blender)
        return run(
            folder, folder / "python.exe", "-m", "pytest", "-ra", *_PYTEST_OPTIONS, *arguments
        )


if __name__ == "__main__":
    sys.exit(main())
