"""Write LAS, LAZ and E57 files with their own libraries, and read clouds back in the world."""

import numpy as np

SITE = np.array([512_345.678, 5_412_345.678, 300.001])


def write_las(path, points, point_format=3, version="1.2", records=(), extra=(), **dimensions):
    """Write millimetres. `extra` are laspy's descriptions of extra dimensions."""
    import laspy

    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = np.full(3, 0.001), np.floor(np.median(points, axis=0))
    header.add_extra_dims(list(extra))
    header.vlrs.extend(records)
    data = laspy.LasData(header)
    data.x, data.y, data.z = points.T
    for name, values in dimensions.items():
        data[name] = values
    data.write(path)
    return path


def write_e57(path, *scans, coordinate_system=""):
    """Each scan maps `points` to its columns, and any other name to a node's nested values."""
    from pye57 import libe57

    def node(value):
        if not isinstance(value, dict):
            kind = libe57.StringNode if isinstance(value, str) else libe57.FloatNode
            return kind(image, value if isinstance(value, str) else float(value))
        structure = libe57.StructureNode(image)
        for name, child in value.items():
            structure.set(name, node(child))
        return structure

    image = libe57.ImageFile(str(path), "w")
    image.extensionsAdd("", libe57.E57_V1_0_URI)
    image.root().set("coordinateMetadata", node(coordinate_system))
    image.root().set("data3D", listed := libe57.VectorNode(image, True))
    for scan in scans:
        structure = node({name: value for name, value in scan.items() if name != "points"})
        prototype, buffers = libe57.StructureNode(image), libe57.VectorSourceDestBuffer()
        columns = {name: np.array(values, float) for name, values in scan["points"].items()}
        for name, values in columns.items():
            is_whole = np.asarray(scan["points"][name]).dtype.kind == "i"
            field = libe57.IntegerNode(image, 0, 0, 65535) if is_whole else node(0)
            prototype.set(name, field)
            buffers.append(libe57.SourceDestBuffer(image, name, values, len(values), True, True))
        points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        structure.set("points", points)
        listed.append(structure)
        writer = points.writer(buffers)
        writer.write(len(values))
        writer.close()
    image.close()
    return path


def cartesian(points):
    return {f"cartesian{axis}": column for axis, column in zip("XYZ", points.T, strict=True)}


def in_world(scene):
    """Return the vertices of all of a model's objects, as doubles."""
    found = []
    for node, matrix in scene.world_matrices().items():
        positions = node.mesh.load().attributes["position"].values()
        found.append(positions @ matrix[:3, :3].T + matrix[:3, 3])
    return np.vstack(found)


def in_order(points):
    return points[np.lexsort(points.round(3).T)]
