"""The ways in which a plan reaches Blender. Only `overrides` uses them."""
