"""Run pytest with the library built under the address and undefined-behaviour sanitizers.

The build has assertions on. It goes into a copy of the package in build/sanitized, which the tests
and any process that they start then import. It needs Linux and g++, since Zig has no runtime for
the address sanitizer. Arguments go to pytest, in place of the usual tests.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import native_library
from native_library import ROOT

FOLDER = ROOT / "build" / "sanitized"
COMPILER = (
    "g++",
    "-O1",
    "-g1",
    "-fno-omit-frame-pointer",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-Wl,-Bsymbolic",  # or our operator new would lose to the sanitizer's
)
# Those that work the kernels hardest, for the time that they take.
TESTS = (
    "tests/native",
    "tests/codec",
    "tests/lod/test_build.py",
    "tests/lod/test_points.py",
    "tests/lod/test_rounding.py",
    "tests/lod/test_sight.py",
    "tests/lod/test_splat_levels.py",
    "tests/formats/obj/test_parser.py",
    "tests/pgeo",
    "tests/model/test_weld.py",
    "tests/pipeline/test_image_sizes.py",
    "tests/pipeline/test_pack.py",
    "tests/pipeline/test_merge.py",
    "tests/blender/data/test_editable_normals.py",
)


def build_package() -> None:
    """Copy the package, and build its library unless that is up to date."""
    package, library = FOLDER / "meshopt_gltf", FOLDER / f"meshopt_gltf-{native_library.VERSION}.so"
    if not native_library.is_up_to_date(library, Path(__file__)):
        native_library.compile_library(library, COMPILER)
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "addon", package, ignore=shutil.ignore_patterns("lib", "src"))
    (package / "native" / "lib").mkdir()
    shutil.copy(library, package / "native" / "lib")


def environment(reports: Path) -> dict[str, str]:
    """Return the variables with which Python, which was not built for it, loads that copy."""
    runtimes = (
        subprocess.check_output([COMPILER[0], f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")  # the first intercepts the second's exceptions
    )
    log = f"log_path='{reports / 'report'}'"
    return os.environ | {
        "PYTHONPATH": str(FOLDER),
        "LD_PRELOAD": " ".join(runtimes),
        # Python frees little at exit, and some tests ask for more memory than there is.
        "ASAN_OPTIONS": f"detect_leaks=0:allocator_may_return_null=1:handle_abort=1:{log}",
        "UBSAN_OPTIONS": f"abort_on_error=1:{log}",
    }


def main() -> int:
    build_package()
    command = [sys.executable, "-m", "pytest", "-q", "-pno:faulthandler", *(sys.argv[1:] or TESTS)]
    # A fault ends the process, and with it the output that pytest holds, so reports go to files.
    with tempfile.TemporaryDirectory() as folder:
        status = subprocess.run(command, cwd=ROOT, env=environment(Path(folder))).returncode
        reports = [path.read_text() for path in Path(folder).iterdir()]
    if faults := [report for report in reports if "ERROR" in report or "runtime error" in report]:
        print(*faults, "To see a failed check's own message, run its test with -s.", sep="\n")
    return status or len(faults)


if __name__ == "__main__":
    sys.exit(main())
