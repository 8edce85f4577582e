"""Run the reference tools in tools/node, which the Makefile installs."""

import subprocess
from pathlib import Path

FOLDER = Path(__file__).parent / "node"


def run(script: str, *arguments: object) -> str:
    command = ["node", str(FOLDER / script), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def gltfpack(source: Path, target: Path, *flags: str) -> Path:
    run("node_modules/gltfpack/cli.js", "-i", source, "-o", target, *flags)
    return target


def splat_transform(source: Path, target: Path) -> Path:
    run("node_modules/@playcanvas/splat-transform/bin/cli.mjs", "-q", "-w", source, target)
    return target
