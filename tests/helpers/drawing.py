"""Run a `draw` method on a real layout, that of a menu which is never shown."""

from types import SimpleNamespace

import bpy
import pytest

from systems import WINDOWS


def new_layout():
    return bpy.context.window_manager.popmenu_begin__internal("").layout


def texts(layout):
    """What its labels, buttons and fields say."""
    try:
        pending = layout.introspect()
    except SyntaxError:
        if WINDOWS:
            pytest.skip("Blender cannot introspect a layout that shows a path with backslashes")
        raise
    for item in pending:  # the list grows as it is walked
        pending += item.get("items", ())
    return [item["draw_string"].rstrip(":") for item in pending if item.get("draw_string")]


def drawn(draw):
    """The texts of a panel or a menu entry."""
    draw(SimpleNamespace(layout=(layout := new_layout())), bpy.context)
    return texts(layout)


class Unfolded:
    """A menu cannot hold sub-panels, so this layout draws theirs as plain columns."""

    def __init__(self, layout):
        vars(self)["layout"] = layout

    def panel(self, idname, default_closed=False):
        return self.layout.row(), self.layout.column()

    def __getattr__(self, name):
        return getattr(self.layout, name)

    def __setattr__(self, name, value):
        setattr(self.layout, name, value)


def give_a_layout(cls, monkeypatch):
    """Blender gives an operator or the preferences one only while a window draws them."""
    layout, inherited = new_layout(), cls.__getattribute__

    def attribute(self, name):
        return Unfolded(layout) if name == "layout" else inherited(self, name)

    monkeypatch.setattr(cls, "__getattribute__", attribute, raising=False)
    return layout


def dialog(cls, **properties):
    """The texts of an operator's dialog, with all its sections open."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        layout = give_a_layout(cls, monkeypatch)
        monkeypatch.setattr(cls, "execute", lambda self, c: self.draw(c) or {"CANCELLED"})
        group, name = cls.bl_idname.split(".")
        getattr(getattr(bpy.ops, group), name)(**properties)
    return texts(layout)
