"""KHR_animation_pointer: the JSON pointers that a clip's properties go to."""

from collections.abc import Iterator

import numpy as np

from ....model import keys
from ....model.scene import Camera, Clip, Light, Original, Track, Visibility
from ..extensions import visibility
from ..nodes import LIGHTS
from .materials import MaterialWriter
from .nodes import NodeWriter


def pointer_tracks(
    clip: Clip, nodes: NodeWriter, materials: MaterialWriter
) -> Iterator[tuple[str, Track]]:
    """Yield the clip's tracks for whatever has been written."""
    for (owner, name), track in clip.properties.items():
        if isinstance(owner, Original):
            yield from materials.pointer_tracks(owner, name, track)
        elif isinstance(owner, Camera) and owner in nodes.cameras:
            lens = "orthographic" if owner.vertical_fov is None else "perspective"
            if name != "zfar" or owner.far:
                yield f"/cameras/{nodes.cameras[owner]}/{lens}/{name}", track
        elif isinstance(owner, Light) and owner in nodes.lights:
            light = f"/extensions/{LIGHTS}/lights/{nodes.lights[owner]}"
            if name in ("color", "intensity") or (name == "range" and owner.range):
                yield f"{light}/{name}", track
            elif name.endswith("ConeAngle") and owner.kind == "spot":
                yield f"{light}/spot/{name}", track
    for number, switches in nodes.switched.items() if clip.properties else ():
        if any((switch, "visible") in clip.properties for switch in switches):
            yield f"/nodes/{number}/extensions/{visibility.NAME}/visible", _all_on(clip, switches)


def _all_on(clip: Clip, switches: list[Visibility]) -> Track:
    tracks = [
        clip.properties.get((switch, "visible")) or keys.constant((switch.is_on,), clip.start)
        for switch in switches
    ]
    together = keys.stacked(tracks)
    values = np.min(together.values, axis=1, keepdims=True)
    return Track(together.times, values, "STEP", is_sampled=True)
