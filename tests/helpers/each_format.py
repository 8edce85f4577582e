"""A tiny file of each format of scans and splats, for checking an installation or a folder."""

import importlib.util

import numpy as np

import splat_files
import survey_files


def write_one_of_each(folder):
    """Return the paths of files that each hold three vertices or splats."""
    points, splats = np.eye(3), splat_files.random_splats(3)
    contents = {
        "mesh.obj": b"v 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\n",
        "splats.ply": splat_files.ply(splats),
        "gzip.spz": splat_files.spz(splats, 3),
        "zstandard.spz": splat_files.spz(splats, 4),
        "bundle.sog": splat_files.zipped(splat_files.sog_files(splats)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    paths = [folder / name for name in contents]
    paths += [survey_files.write_las(folder / name, points) for name in ("plain.las", "packed.laz")]
    if importlib.util.find_spec("pye57"):  # which has no wheel for Intel Macs
        scan = {"points": survey_files.cartesian(points)}
        paths.append(survey_files.write_e57(folder / "scan.e57", scan))
    return paths
