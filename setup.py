"""Adds the native library to the wheel. The rest of the packaging is in pyproject.toml."""

import sys
import sysconfig
import tomllib
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithLibrary(build_py):
    def run(self) -> None:
        sys.path.insert(0, str(ROOT / "tools"))
        import native_library

        native_library.build_for_this_machine()
        super().run()


class AnyPythonWheel(bdist_wheel):
    """The library loads through ctypes, so the wheel is tied to a platform but to no Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", sysconfig.get_platform().replace("-", "_").replace(".", "_")


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    version=tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"],
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": AnyPythonWheel},
)
