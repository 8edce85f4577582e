"""The benchmarks of building a cache, through the command line's own code."""

import argparse
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.giants import write_film_set, write_quads, write_terrain
from benchmarks.hard_scenes import parts, sheet_frames
from benchmarks.harness import FOLDER, alternating, heading, measure, row, workload
from glb import Glb, Json
from make_ruins import ruins
from shapes import Random

_MB = 1 << 20


def build(source: Path, *flags: object, task: str = "build", is_fresh: bool = True) -> Json:
    if is_fresh:
        for suffix in (".pgeo", ".pgeo.journal"):
            source.with_suffix(suffix).unlink(missing_ok=True)
    return measure(task, source, *flags, worker="builder")


def digest(source: Path) -> bytes:
    with source.with_suffix(".pgeo").open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def same_bytes(source: Path, expected: bytes) -> str:
    return "same" if digest(source) == expected else "DIFFERENT"


def peer(library: Path | None) -> dict[str, Callable[[], Json]]:
    """meshoptimizer's clusterlod.h, in a library built elsewhere as docs/performance.md says."""
    if library is None or not library.exists():
        print("\nclusterlod.h is absent: --clusterlod names no library.")
        return {}
    library = library.resolve()
    return {"clusterlod.h": partial(measure, "peer", workload("scan"), library, worker="builder")}


def assembly() -> Path:
    if not (path := FOLDER / "parts-10000.glb").exists():
        parts(glb := Glb(), Random(0), 10_000)
        glb.write(path)
    return path


def building(arguments: argparse.Namespace) -> None:
    found = alternating(
        arguments.runs,
        scan=partial(build, workload("scan"), "--jobs", 1),
        **peer(arguments.clusterlod),
        **{"scan, two threads": partial(build, workload("scan"), "--jobs", 2)},
        parts=partial(build, assembly(), "--jobs", 1),
    )
    heading("build", "wall s", "CPU s", "M triangles/s", "beside scan on one thread")
    rates = {name: each["triangles"] / 1e6 / each["wall"] for name, each in found.items()}
    for name, each in found.items():
        row(name, each["wall"], each["cpu"], rates[name], f"{rates[name] / rates['scan']:.2f}x")


def threads(arguments: argparse.Namespace) -> None:
    """Time two threads against one, which means something only on a quiet machine."""
    one, two = alternating(
        arguments.runs, **{jobs: partial(build, workload("scan"), "--jobs", jobs) for jobs in "12"}
    ).values()
    heading("scan on one thread, wall s", "on two", "ratio", "CPU s on one", "on two")
    row(one["wall"], two["wall"], f"{one['wall'] / two['wall']:.2f}x", one["cpu"], two["cpu"])


def serial(arguments: argparse.Namespace) -> None:
    """Find from CPU times what stays on one thread, and what that allows by Amdahl's law."""
    phases = ("opening", "last levels", "writing")
    limits = ("main thread", "holding the GIL")  # each can use only one core
    heading("build", "CPU s", *phases, "serial", *limits, "at most, on 2", "on 16")
    for name, path in (("scan", workload("scan")), ("parts", assembly())):
        found = alternating(arguments.runs, it=partial(measure, path, worker="phases"))["it"]
        share = sum(found[phase] for phase in phases) / found["total"]
        others = [found[limit] / found["total"] for limit in limits]
        gains = (f"{1 / max(*others, share + (1 - share) / count):.2f}x" for count in (2, 16))
        times = (found[key] for key in ("total", *phases))
        row(name, *times, *(f"{each:.1%}" for each in (share, *others)), *gains)


def borders(arguments: argparse.Namespace) -> None:
    heading("frames", "triangles in each", "CPU s apart", "sharing one border", "ratio")
    for count, quads in ((900, 10), (200, 30)):
        contenders = {}
        for name, gap in (("apart", 1), ("together", 0)):
            path = sheet_frames(count, gap, quads).write(FOLDER / f"frames-{name}.glb")
            contenders[name] = partial(build, path, "--jobs", 1)
        apart, together = (f["cpu"] for f in alternating(arguments.runs, **contenders).values())
        row(count, 2 * quads**2, apart, together, f"{together / apart:.1f}x")


def floats(_: argparse.Namespace) -> None:
    if not (path := FOLDER / "ruins.glb").exists():
        ruins(1).write(path)
    found = build(path)
    heading("ruins, triangles", "cache MB", "bytes a triangle")
    row(found["triangles"], found["bytes"] / _MB, found["bytes"] / found["triangles"])


def cache(arguments: argparse.Namespace) -> None:
    heading("LZ4 level", "bytes a triangle", "write, M triangles/s", "read")
    for level in (1, 3, 9, 12):
        once = partial(measure, "build_cache", workload("scan"), FOLDER / "scan.pgeo", level, 1)
        found = alternating(arguments.runs, it=once)["it"]
        rates = (found["triangles"] / 1e6 / found[key] for key in ("wall", "read"))
        row(level, found["bytes"] / found["triangles"], *rates)


def memory(_: argparse.Namespace) -> None:
    if not (path := FOLDER / "mesh-20M.glb").exists():
        write_film_set(path, 1, 20_000_000)
    heading("one mesh of 20M triangles", "wall s", "peak private MB", "with mapped files", "bytes")
    free, expected = build(path), digest(path)
    row("by default", free["wall"], free["private"], free["peak"], "")
    for megabytes, limit in ((512, 768), (256, 384)):
        found = build(path, limit, "--memory", megabytes, task="build_under")
        label = f"`--memory {megabytes}`, under an RLIMIT_DATA of {limit} MB"
        row(label, found["wall"], found["private"], found["peak"], same_bytes(path, expected))
    heading("PLY", "--memory", "CPU s", "peak resident MB, without mapped files")
    for side, extras, megabytes in ((3163, 0, 512), (1500, 0, 256), (600, 59, 256)):
        write_quads(path := FOLDER / "quads.ply", side, extras)
        found = build(path, "--memory", megabytes)
        label = f"{side**2:,} quads, {3 + extras} floats a vertex"
        row(label, megabytes, found["cpu"], found["resident"])


def rebuilding(_: argparse.Namespace) -> None:
    write_terrain(path := FOLDER / "terrain-18M.glb", 36, 500)
    heading("36 tiles of 500,000 triangles", "wall s", "of a fresh build", "bytes")
    fresh, expected = build(path)["wall"], digest(path)
    row("fresh", fresh, "", "")

    def report(label: str, found: Json) -> None:
        row(label, found["wall"], f"{found['wall'] / fresh:.0%}", same_bytes(path, expected))

    report("on a local cluster of two", build(path, 2, task="build_on_cluster"))
    build(path, 0.7 * fresh, task="build_until_killed")
    report("after a kill at 70% of that time", build(path, is_fresh=False))
    write_terrain(path, 36, 500, dented=14)
    found, expected = build(path, is_fresh=False), digest(path)
    build(path)
    report("after one tile has changed", found)


def huge(arguments: argparse.Namespace) -> None:
    """The cache is built only if it is not there."""
    if not (path := FOLDER / f"terrain-{arguments.millions}M.gltf").exists():
        write_terrain(path, arguments.millions // 2)
    if not path.with_suffix(".pgeo").exists():
        built = build(path, is_fresh=False)
        heading("triangles", "build s", "peak private MB", "cache MB")
        row(built["triangles"], built["wall"], built["private"], built["bytes"] / _MB)
    heading("opened at 1M", "s", "triangles", "peak MB", "MB read", "refining, s", "triangles")
    for source in (path, path.with_suffix(".pgeo")):
        once = partial(measure, "open_at_budget", source, 1_000_000)
        found = alternating(arguments.runs, it=once)["it"]
        opening = found["wall"], found["triangles"], found["peak"], found["read"] / _MB
        row(source.suffix, *opening, found["refine"], found["refined"])


def editing(arguments: argparse.Namespace) -> None:
    if not (path := FOLDER / f"terrain-{arguments.millions}M.gltf").exists():
        write_terrain(path, arguments.millions // 2)
    built = build(path)
    heading("step", "s", "CPU s", "added MB", "peak MB", "of a fresh build's CPU time")
    row("build", built["wall"], built["cpu"], "", built["peak"], "")
    for step in ("erase", "keep", "separate", "save"):
        once = partial(measure, step, path.with_suffix(".pgeo"), worker="editing")
        found = alternating(1 if step == "save" else arguments.runs, it=once)["it"]
        name = f"{step} {found['triangles']:,.0f} triangles" if "triangles" in found else step
        sizes = found["peak"] - found["idle"], found["peak"]
        row(name, found["wall"], found["cpu"], *sizes, f"{found['cpu'] / built['cpu']:.1%}")


SUITES = (building, threads, serial, borders, floats, cache, memory, rebuilding, huge, editing)
