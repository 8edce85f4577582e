import bpy
op = bpy.context.active_operator

op.normals = 'AUTOMATIC'
op.instancing = 'OBJECTS'
op.recentre = True
op.triangle_budget = 0
op.point_budget = 200
op.texture_budget = 1024
