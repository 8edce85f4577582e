"""Run each measurement in a fresh process, and print the results as Markdown tables."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import node_tools
from benchmarks.workloads import WORKLOADS
from glb import Glb, Json
from shapes import Random

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "bench"


def measure(
    *arguments: object,
    python: str = sys.executable,
    portable: bool = False,
    worker: str = "worker",
) -> Json:
    command = [python, "-m", f"benchmarks.{worker}", *map(str, arguments)]
    environment = os.environ | {
        **({"OPENBLAS_NUM_THREADS": "1"} if worker == "builder" else {}),  # as the program does
        "MESHOPT_GLTF_PORTABLE": str(int(portable)),
        "PYTHONPATH": f"{ROOT / 'tools'}:{os.environ.get('PYTHONPATH', '')}",
    }
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
    result: Json = json.loads(output.splitlines()[-1])
    if result.get("differences"):
        raise SystemExit(f"The scene that was timed is wrong: {result['differences']}")
    return result


def alternating(runs: int, **contenders: Callable[[], Json]) -> dict[str, Json]:
    """The median of each contender's numbers."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(runs)]
    return {
        name: {
            key: median(each[name][key] for each in rounds)
            for key, value in rounds[0][name].items()
            if isinstance(value, int | float)
        }
        for name in contenders
    }


def workload(name: str, scale: float = 1) -> Path:
    """The packed file, with what three.js sees in it alongside."""
    packed = FOLDER / f"{name}-{scale:g}.glb"
    if not packed.with_suffix(".json").exists():
        (build, flags), glb = WORKLOADS[name], Glb()
        build(glb, Random(0), scale)
        plain = glb.write(FOLDER / "plain.glb")
        node_tools.gltfpack(plain, packed, "-cc", "-kv", *flags)
        plain.unlink()
        packed.with_suffix(".json").write_text(node_tools.run("truth.js", packed))
    return packed


def row(*cells: float | str) -> None:
    def text(cell: float | str) -> str:
        return cell if isinstance(cell, str) else f"{cell:.3g}" if cell < 100 else f"{cell:,.0f}"

    print(f"| {' | '.join(map(text, cells))} |", flush=True)


def heading(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
