"""The benchmarks of docs/performance.md. Every measurement runs in a fresh process, on Linux."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import building, frames, scan_formats, splats
from benchmarks.chart import write_chart
from benchmarks.giants import write_film_set
from benchmarks.growth import write_rocks
from benchmarks.hard_scenes import HARD_SCENES
from benchmarks.harness import FOLDER, ROOT, alternating, heading, measure, row, workload
from benchmarks.materials import DIFFERENCES, write_town
from benchmarks.survey import write_survey
from benchmarks.tiles import write_tiles
from benchmarks.workloads import WORKLOADS
from glb import Glb, Json
from shapes import Random


def ours(
    path: Path, crowd: int = 0, python: str = sys.executable, portable: bool = False
) -> Callable[[], Json]:
    arguments = ("import_file", "ours", path, path.with_suffix(".json"), crowd)
    return lambda: measure(*arguments, python=python, portable=portable)


def stock(path: Path) -> Callable[[], Json]:
    return lambda: measure("import_file", "stock", path)


def floor(path: Path) -> Callable[[], Json]:
    measure("record", path, saved := FOLDER / "floor.pickle", worker="floor")
    return lambda: measure("replay", saved, path.with_suffix(".json"), worker="floor")


def added_memory(result: Json) -> float:
    return float(result["peak"] - result["idle"])


def imports(arguments: argparse.Namespace) -> None:
    older = ["ours on 4.5, CPU s"] if arguments.older else []
    heading(
        "workload",
        *("stock CPU s", "ours", "ratio"),
        *("floor", "ours over it", "stock over it"),
        *("stock wall s", "ours", "stock MB", "ours"),
        *older,
    )
    seconds = {}
    for name in arguments.workloads:
        path = workload(name)
        extra = {"older": ours(path, python=arguments.older)} if older else {}
        theirs, own, least, *rest = alternating(
            arguments.runs, stock=stock(path), ours=ours(path), floor=floor(path), **extra
        ).values()
        seconds[name] = (theirs["cpu"], own["cpu"])
        row(
            name,
            *seconds[name],
            f"{theirs['cpu'] / own['cpu']:.1f}x",
            least["cpu"],
            *(f"{each['cpu'] / least['cpu']:.1f}x" for each in (own, theirs)),
            *(theirs["wall"], own["wall"], added_memory(theirs), added_memory(own)),
            *(r["cpu"] for r in rest),
        )
    write_chart(FOLDER / "import-speed.svg", seconds)


def scaling(arguments: argparse.Namespace) -> None:
    heading(
        "workload",
        "CPU s at a tenth",
        "at full size",
        "growth",
        "MB at a tenth",
        "at full size",
        "growth",
    )
    for name in arguments.workloads:
        small, large = alternating(
            arguments.runs, small=ours(workload(name, 0.1)), large=ours(workload(name))
        ).values()
        times, sizes = (small["cpu"], large["cpu"]), (added_memory(small), added_memory(large))
        row(name, *times, f"{times[1] / times[0]:.1f}x", *sizes, f"{sizes[1] / sizes[0]:.1f}x")


def growth(arguments: argparse.Namespace) -> None:
    def steps(count: int) -> Callable[[], Json]:
        paths = [FOLDER / f"rocks-{count}{suffix}.glb" for suffix in ("", "-rebuilt")]
        for rebuilt, path in enumerate(paths):
            write_rocks(path, count, bool(rebuilt))
            measure("build_cache", path, path.with_suffix(".pgeo"), 1, 0)
        return lambda: measure(*paths, count, worker="growth")

    count = arguments.meshes
    few, many = alternating(arguments.runs, few=steps(count), many=steps(10 * count)).values()
    heading("step", f"CPU s for {count:,} meshes", f"for {10 * count:,}", "growth")
    for step in few:
        row(step, few[step], many[step], f"{many[step] / few[step]:.1f}x")


def materials(arguments: argparse.Namespace) -> None:
    def opening(count: int, differences: int) -> Callable[[], Json]:
        path = write_town(FOLDER / f"town-{count}-{differences}.glb", count, differences)
        measure("build_cache", path, cached := path.with_suffix(".pgeo"), 1, 0)
        return lambda: measure("open_proxy", cached)

    count = arguments.materials
    heading("materials that differ in", f"CPU s for {count:,}", f"for {10 * count:,}", "growth")
    for differences in range(1, len(DIFFERENCES) + 1):
        sizes = {"few": opening(count, differences), "many": opening(10 * count, differences)}
        few, many = (found["cpu"] for found in alternating(arguments.runs, **sizes).values())
        row(", ".join(DIFFERENCES[:differences]), few, many, f"{many / few:.1f}x")


def looks(arguments: argparse.Namespace) -> None:
    """The pictures stay in the benchmarks' folder."""
    for name, build in HARD_SCENES.items():
        if not (FOLDER / f"{name}.glb").exists():
            build(glb := Glb(), Random(0))
            glb.write(FOLDER / f"{name}.glb")
    for number, path in enumerate([*(FOLDER / f"{n}.glb" for n in HARD_SCENES), *arguments.models]):
        found = measure(path, FOLDER, worker="looks")
        if not number:
            heading("model", *found)
        row(path.stem, f"{found.pop('triangles'):,}", *(f"{value:.1f}" for value in found.values()))


def details(arguments: argparse.Namespace) -> None:
    scan, city, runs = workload("scan"), workload("city"), arguments.runs
    heading("measurement", "ours", "beside")
    found = alternating(runs, ours=ours(scan, portable=True), stock=stock(scan))
    row("scan on the numpy decoder, CPU s; stock", found["ours"]["cpu"], found["stock"]["cpu"])
    decoding = alternating(runs, both=lambda: measure("decode", scan))["both"]
    row(
        "decoding scan, ms; bpy's libmeshoptimizer",
        1e3 * decoding["ours"],
        1e3 * decoding["bundled"],
    )
    for name, path in (("scan", scan), ("city", city)):
        found = alternating(runs, crowded=ours(path, 10_000), empty=ours(path))
        row(
            f"{name} into 10,000 objects, CPU s; into none",
            found["crowded"]["cpu"],
            found["empty"]["cpu"],
        )
    row(
        "enabling the add-on, ms",
        1e3 * alternating(runs, it=lambda: measure("enable"))["it"]["wall"],
        "",
    )


def survey(arguments: argparse.Namespace) -> None:
    if not (folder := FOLDER / "survey-100M").exists():
        write_survey(folder, 10, 1_000_000)
    built = measure("build", folder, worker="survey")
    found = alternating(arguments.runs, it=lambda: measure("open", folder, worker="survey"))["it"]
    size = folder.with_suffix(".pgeo").stat().st_size / 2**20
    heading("build s", "peak MB", "cache MB", "open at 2M, s", "CPU s", "points", "peak MB")
    opened = (found[key] for key in ("wall", "cpu", "points", "peak"))
    row(built["wall"], built["peak"], size, *opened)


def tiles(arguments: argparse.Namespace) -> None:
    if not (path := FOLDER / f"tiles-{arguments.tiles}" / "tileset.json").exists():
        write_tiles(path.parent, arguments.tiles)
    built = measure("build_cache", path, cached := path.with_suffix(".pgeo"), 9, 0)
    heading("tiles", "build CPU s", "peak MB", "cache MB")
    row(arguments.tiles, built["cpu"], built["peak"], built["bytes"] / 2**20)
    heading(
        "opened", "budget MB", "CPU s", "wall s", "peak MB", "decoded", "mean side", "refine CPU s"
    )
    for source, budget in ((cached, 1024), (cached, 512), (path, 1024)):
        found = alternating(arguments.runs, it=partial(measure, source, budget, worker="tiles"))
        keys = ("cpu", "wall", "peak", "decoded", "side", "refine")
        row(source.name, budget, *(found["it"][key] for key in keys))


def viewport(arguments: argparse.Namespace) -> None:
    if not (path := FOLDER / "set-100M.glb").exists():
        write_film_set(path, 50, 2_000_000)
    found = alternating(arguments.runs, it=lambda: measure(path, worker="viewport"))["it"]
    heading("longest step, wall ms", "CPU ms", "99th percentile, wall ms", "to settle, s", "added")
    steps = (1e3 * found[key] for key in ("longest wall", "longest cpu", "99% wall"))
    row(*steps, found["settling"], found["added"])


def exports(arguments: argparse.Namespace) -> None:
    def contender(name: str, who: str) -> Callable[[], Json]:
        given = (who, workload(name), FOLDER / f"exported-{who}.glb", name, *WORKLOADS[name][1])
        return lambda: measure(*given, worker="export")

    heading("workload", "stock and gltfpack, CPU s", "ours", "ratio", "their MB", "ours", "source")
    for name in arguments.workloads:
        found = alternating(arguments.runs, **{w: contender(name, w) for w in ("stock", "ours")})
        theirs, own = found["stock"]["cpu"], found["ours"]["cpu"]
        sizes = (found["stock"]["bytes"], found["ours"]["bytes"], workload(name).stat().st_size)
        row(name, theirs, own, f"{theirs / own:.1f}x", *(size / 2**20 for size in sizes))


def main() -> None:
    suites = {
        suite.__name__: suite
        for suite in (
            imports,
            scaling,
            growth,
            materials,
            looks,
            details,
            exports,
            *building.SUITES,
            *scan_formats.SUITES,
            *splats.SUITES,
            *frames.SUITES,
            survey,
            tiles,
            viewport,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites", nargs="*", choices=list(suites), metavar="SUITE", help=", ".join(suites)
    )
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--meshes", type=int, default=1000, help="in growth's smaller scene")
    parser.add_argument("--materials", type=int, default=1600, help="in the smaller town")
    parser.add_argument("--tiles", type=int, default=1000, help="in the site that tiles opens")
    parser.add_argument(
        "--millions", type=int, default=100, help="of triangles or points, for the huge suites"
    )
    parser.add_argument("--clusterlod", type=Path, metavar="LIBRARY", help="building's peer")
    parser.add_argument(
        "--models", nargs="+", type=Path, default=[], help="more .glb for looks; others for frames"
    )
    parser.add_argument("--captures", nargs="+", type=Path, default=[], help="files of splats")
    parser.add_argument("--splats", type=int, default=20, help="millions, for splats_huge")
    parser.add_argument("--pixels", type=int, default=400, help="a side, in splat_looks")
    parser.add_argument("--samples", type=int, default=256, help="of a pixel, in splat_looks")
    parser.add_argument("--seed", type=int, default=0, help="of the shots in frames")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--older", metavar="PYTHON", help="an interpreter with bpy 4.5, to time beside"
    )
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    for python in filter(
        None, (sys.executable, arguments.older)
    ):  # as the stock importer is, by pip
        subprocess.run([python, "-m", "compileall", "-q", ROOT / "addon"], check=True)
    for name in arguments.suites or ["imports"]:
        suites[name](arguments)


if __name__ == "__main__":
    main()
