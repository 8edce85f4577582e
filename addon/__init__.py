"""Meshopt glTF: a glTF importer for Blender, and a paged-geometry cache for huge scenes.

Nothing is imported until it is used, so that enabling the add-on is instant and everything but
`blender` works where there is no Blender.
"""


def register() -> None:
    """Add the operators, menus and panels to Blender."""
    from .blender import registration

    registration.register(_command_line)


def unregister() -> None:
    """Undo `register`."""
    from .blender import registration

    registration.unregister()


def glTF2_pre_export_callback(settings: dict[str, object]) -> None:
    """Blender's own glTF exporter calls this, and the next, in each add-on that is enabled."""
    from .blender.detail.purposes import exports

    exports.begin_for_gltf(settings or {})


def glTF2_post_export_callback(_settings: object) -> None:
    from .blender.detail.purposes import exports

    exports.end()


class glTF2ExportUserExtension:
    """It also makes one of these, and calls its hooks."""

    def gather_gltf_extensions_hook(self, document: object, _settings: object) -> None:
        from .blender.data import custom_properties

        custom_properties.remove_private_extras(document)


def _command_line(arguments: list[str]) -> int:
    from .cli import main

    return main(arguments, "blender --command meshopt_gltf")
