"""Adds the native library to the wheel. The rest of the packaging is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

sys.path.insert(0, str(Path(__file__).parent / "tools"))
import native_library

# What the library is compiled for. Python's own tag may promise more, such as both kinds of Mac.
PLATFORM_TAGS = {
    "linux-x64": "manylinux_2_28_x86_64",
    "linux-arm64": "manylinux_2_28_aarch64",
    "windows-x64": "win_amd64",
    "windows-arm64": "win_arm64",
    "macos-x64": "macosx_11_0_x86_64",
    "macos-arm64": "macosx_11_0_arm64",
}


class BuildWithLibrary(build_py):
    def run(self) -> None:
        native_library.build_for_this_machine()
        super().run()


class AnyPythonWheel(bdist_wheel):
    """The library loads through ctypes, so the wheel is tied to a platform but to no Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORM_TAGS[native_library.this_platform()]


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    version=native_library.VERSION,
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": AnyPythonWheel},
)
