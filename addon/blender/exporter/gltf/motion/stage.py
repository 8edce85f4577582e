"""Borrow the open scene to play takes in it, and give it back as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy

from .... import compat
from ...evaluation import Depsgraphs
from .actions import Repertoires
from .channels import Playing, Value, animatable_blocks, animation_of, read_value, write_value

Values = dict[tuple[bpy.types.ID, str], Value]  # by datablock and data path


class Stage:
    def __init__(
        self, scene: bpy.types.Scene, depsgraphs: Depsgraphs, owners: list[bpy.types.ID]
    ) -> None:
        self._graphs = list(dict.fromkeys(depsgraphs.values()))
        # The user's scene is first, so that the others see what its frame handlers do.
        self._scenes = list(dict.fromkeys([scene, *(graph.scene for graph in self._graphs)]))
        animations = {owner: owner.animation_data for owner in owners}  # type: ignore[attr-defined]
        self._usual = {o: (Playing.of(data), data.use_nla) for o, data in animations.items()}

    def cast(self, players: dict[bpy.types.ID, Playing | None], values: Values) -> None:
        """Stop all but the players. A player with no action plays what it usually does."""
        for owner, usual in self._usual.items():
            data: bpy.types.AnimData = owner.animation_data  # type: ignore[attr-defined]
            chosen = players.get(owner, Playing(None, None))
            playing, use_nla = (chosen, data.use_nla and not data.nla_tracks) if chosen else usual
            if Playing.of(data) != playing:
                compat.assign_action(data, *playing)
            if data.use_nla != use_nla:
                data.use_nla = use_nla
        write_values(values)

    def update(self) -> None:
        for graph in self._graphs:
            graph.update()

    def go_to(self, frame: float) -> None:
        for scene in self._scenes:
            scene.frame_set(int(frame // 1), subframe=frame % 1)


def write_values(values: Values) -> None:
    for (owner, path), value in values.items():
        write_value(owner, path, value)


def keyed_values(owners: list[bpy.types.ID], repertoires: Repertoires) -> Values:
    """Return the value of every property that one of the owners' actions could change."""
    channels = ((owner, path) for owner in owners for path in repertoires.keyed_paths(owner))
    return {at: value for at in channels if (value := read_value(*at)) is not None}


@contextmanager
def borrowed(
    scene: bpy.types.Scene, depsgraphs: Depsgraphs, owners: list[bpy.types.ID], values: Values
) -> Iterator[Stage]:
    """Afterwards restore the actions, the frame and the `values`, which may be unkeyed edits."""
    with ExitStack() as undo:
        for owner in owners:
            if not animation_of(owner):
                owner.animation_data_create()
                undo.callback(owner.animation_data_clear)
        stage = Stage(scene, depsgraphs, owners)
        undo.callback(write_values, values)
        undo.callback(stage.go_to, scene.frame_current + scene.frame_subframe)
        undo.callback(stage.cast, dict.fromkeys(owners), values)
        yield stage


@contextmanager
def out_of_tweak_mode() -> Iterator[None]:
    """While a strip is tweaked, its action passes for the active one and tracks above are off."""
    with ExitStack() as undo:
        for data in map(animation_of, animatable_blocks() if bpy.data.actions else ()):
            if data and data.use_tweak_mode:
                data.use_tweak_mode = False
                undo.callback(setattr, data, "use_tweak_mode", True)
        yield
