"""Blender loads an extension from the folder of its manifest; the code is in addon/."""

from .addon import register as register
from .addon import unregister as unregister
