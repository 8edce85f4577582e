"""Blender loads an extension from the folder of its manifest; the code is in addon/."""

from .addon import glTF2_post_export_callback as glTF2_post_export_callback
from .addon import glTF2_pre_export_callback as glTF2_pre_export_callback
from .addon import glTF2ExportUserExtension as glTF2ExportUserExtension
from .addon import register as register
from .addon import unregister as unregister
