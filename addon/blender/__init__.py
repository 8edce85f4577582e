"""The only code that imports bpy: the model to Blender's data and back, and the interface."""
