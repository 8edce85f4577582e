"""Detail that proxies have for a while: for the viewport, a render, an export or a button.

    scene -> uses -+
    view -> views -+-> plan -> overrides -> show -> scene

`handlers` and `timer` tell `purposes` of Blender's events. Each purpose makes a plan and pushes it.
"""
