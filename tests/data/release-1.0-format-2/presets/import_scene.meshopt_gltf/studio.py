import bpy
op = bpy.context.active_operator

op.lz4_level = 12
op.threads = 0
op.pack_images = True
op.lighting_mode = 'RAW'
op.as_collection = False
op.bone_shapes = False
op.normals = 'FAST'
op.instancing = 'AUTOMATIC'
op.recentre = True
op.unpack = True
op.weld = True
op.lenient = False
op.triangle_budget = 300
op.point_budget = 0
op.texture_budget = 64
op.write_cache = False
op.merge = False
