"""What three.js draws of an export, beside what Blender shows."""

import json
import subprocess

import numpy as np

import node_tools

_TO_BLENDER = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)


class Viewer:
    """One Node.js process for many files."""

    def __init__(self):
        command = ["node", str(node_tools.FOLDER / "poses.js")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, **pipes, encoding="utf-8")

    def close(self):
        self._process.communicate()

    def answer(self, path, times=(), clip=None):
        request = {"file": str(path), "clip": clip, "times": list(times)}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def poses(self, path, times=(0,), clip=None):
        """A valid file's places, normals, colours and lights at each time, in Blender's axes."""
        answer = self.answer(path, times, clip)
        assert answer["errors"] == []
        return [
            {name: np.reshape(rows, (-1, 3)) @ _TO_BLENDER for name, rows in pose.items()}
            | {"colors": np.reshape(pose["colors"], (-1, 3))}
            for pose in answer["poses"]
        ]


def shown_corners():
    """The corners of every triangle that Blender draws, in the world."""
    import bpy

    found = [np.empty((0, 3))]
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        parent = None if instance.is_instance else instance.object.parent
        is_pattern = parent and parent.instance_type in ("VERTS", "FACES")  # which no render shows
        if instance.object.type == "MESH" and instance.show_self and not is_pattern:
            mesh, world = instance.object.data, np.array(instance.matrix_world, float)
            places = np.empty(3 * len(mesh.vertices), "f4")
            corners = np.empty(3 * len(mesh.loop_triangles), "i4")
            mesh.vertices.foreach_get("co", places)
            mesh.loop_triangles.foreach_get("vertices", corners)
            found.append(places.reshape(-1, 3)[corners] @ world[:3, :3].T + world[:3, 3])
    return np.concatenate(found)


def with_area(corners):
    """Without the triangles that have collapsed to a point, which draw nothing."""
    triangles = corners.reshape(-1, 3, 3)
    return triangles[np.ptp(triangles, axis=1).max(axis=1, initial=0) > 0].reshape(-1, 3)


def gap(one, other):
    """The farthest that a drawn corner of either lies from the corners of the other."""
    from mathutils import kdtree

    worst = 0
    for points, targets in ((one, other), (other, one)):
        targets, points = np.unique(targets, axis=0), np.unique(with_area(points), axis=0)
        if len(points) and not len(targets):
            return np.inf
        tree = kdtree.KDTree(len(targets))
        for number, target in enumerate(targets):
            tree.insert(target, number)
        tree.balance()
        worst = max([worst, *(tree.find(point)[2] for point in points)])
    return worst
