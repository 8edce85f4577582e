import bpy
op = bpy.context.active_operator

op.use_selection = False
op.use_visible = False
op.collection = ''
op.apply_modifiers = True
op.filepath = ''
op.triangle_budget = 0
op.copyright = 'Studio'
op.extension = 'KHR'
op.lossless = False
op.keep_precision = True
op.unused_uvs = True
op.position_bits = 12
op.normal_bits = 8
op.uv_bits = 12
op.color_bits = 8
op.rotation_bits = 12
op.translation_bits = 16
