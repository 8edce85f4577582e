"""Plain scenes and meshes in Blender's axes, and pure operations on them.

The model is all that the glTF reader, the cache and Blender have in common.
"""
