import bpy
op = bpy.context.active_operator

op.lz4_level = 1
op.threads = 0
op.use_selection = False
op.use_visible = False
op.collection = ''
op.apply_modifiers = True
op.filepath = ''
op.quantize = True
op.quantize_bits = 12
