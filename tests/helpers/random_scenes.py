"""Seeded scenes that mix the ways in which Blender can place, deform and animate things."""

import random

import bpy
from mathutils import Euler, Matrix

import authoring
from authoring import added, key

LAST_FRAME = 20
_INTERPOLATIONS = ("BEZIER", "BEZIER", "LINEAR", "CONSTANT", "BOUNCE", "BACK")
_CONSTRAINTS = (
    *("COPY_LOCATION", "COPY_ROTATION", "COPY_SCALE", "COPY_TRANSFORMS"),
    *("DAMPED_TRACK", "TRACK_TO", "CHILD_OF", "LIMIT_DISTANCE"),
)


class RandomScene(random.Random):
    def build(self):
        scene, self.objects = bpy.context.scene, []
        scene.frame_end, scene.render.fps = LAST_FRAME, self.choice((24, 25, 30))
        makers = (self.prop, self.prop, self.character, self.morph, self.deformed, self.text)
        for _ in range(self.randint(2, 4)):
            self.objects += self.choice((*makers, self.on_path, self.scattered))()
        if self.chance(0.3):
            self.instance(self.objects[self.randrange(len(self.objects)) :])
        scene.frame_set(self.randint(0, LAST_FRAME))

    def chance(self, probability):
        return self.random() < probability

    def vector(self, low=-1, high=1):
        return [self.uniform(low, high) for _ in range(3)]

    def scale(self, may_mirror=True):
        factors = self.vector(0.6, 1.4) if self.chance(0.5) else [self.uniform(0.6, 1.4)] * 3
        return [-factors[0], *factors[1:]] if self.chance(0.05) and may_mirror else factors

    def keyed(self, owner, name, value):
        frames = sorted(self.sample(range(LAST_FRAME), self.randint(2, 4)))
        curves = key(owner, name, {frame: value() for frame in frames})
        authoring.blend(curves, self.choice(_INTERPOLATIONS))
        curve = self.choice(curves)
        if self.chance(0.15):
            curve.modifiers.new(self.choice(("CYCLES", "NOISE", "STEPPED")))
        elif self.chance(0.1) and name != "scale":
            curve.extrapolation = "LINEAR"
        elif self.chance(0.1):
            curve.mute = True

    def move(self, posed, reach):
        """Give an object or a bone a transform, and animate some of it."""
        mode = posed.rotation_mode = self.choice(("XYZ", "ZXY", "QUATERNION", "AXIS_ANGLE"))
        rotation = {
            "QUATERNION": ("rotation_quaternion", lambda: Euler(self.vector()).to_quaternion()),
            "AXIS_ANGLE": ("rotation_axis_angle", lambda: [self.uniform(-1, 1), *self.vector()]),
        }.get(mode, ("rotation_euler", self.vector))
        location = ("location", lambda: self.vector(-reach, reach))
        # Between a mirrored bone and its parent a skin is flat, and no morph target can mend that.
        scale = ("scale", lambda: self.scale(isinstance(posed, bpy.types.Object)))
        for name, value in (location, rotation, scale):
            if self.chance(0.3):
                self.keyed(posed, name, value)
            elif self.chance(0.5):
                setattr(posed, name, value())
        if self.chance(0.1):
            posed.driver_add("location", 2).driver.expression = "sin(frame / 5)"
        if self.objects and self.chance(0.2):
            constraint = posed.constraints.new(self.choice(_CONSTRAINTS))
            constraint.target = self.choice(self.objects)
            constraint.influence = self.choice((1, 0.6))

    def place(self, obj):
        self.move(obj, 2)
        if self.chance(0.1):
            self.keyed(obj, "delta_location", self.vector)
        if self.objects and self.chance(0.5):
            self.parent(obj, self.choice(self.objects))
        self.mix_in_nla(obj)
        return obj

    def parent(self, obj, parent):
        obj.parent = parent
        if parent.pose and self.chance(0.8):
            bone = self.choice(parent.data.bones[:])
            obj.parent_type, obj.parent_bone = "BONE", bone.name
        elif parent.type == "MESH" and not parent.modifiers and self.chance(0.4):
            obj.parent_type, obj.parent_vertices = self.choice(("VERTEX", "VERTEX_3")), (0, 1, 3)
        if self.chance(0.4):
            obj.matrix_parent_inverse = Matrix.LocRotScale(
                self.vector(), Euler(self.vector()), self.scale()
            )

    def mix_in_nla(self, obj):
        if obj.animation_data and obj.animation_data.action and self.chance(0.2):
            strip = authoring.pushed_down(obj, self.choice((None, 3)))
            strip.repeat, strip.scale = self.choice((1, 2)), self.choice((1, 0.5))
            if self.chance(0.3):
                self.keyed(obj, "location", self.vector)
                obj.animation_data.action_blend_type = "ADD"

    def prop(self):
        obj = self.place(authoring.cube(size=1))
        if self.chance(0.15) and not (obj.animation_data and obj.animation_data.nla_tracks):
            key(obj, "scale", {0: (0, 0, 0), 5: (0, 0, 0), LAST_FRAME: (1, 1, 1)})
        return [obj]

    def text(self):
        curve = bpy.data.curves.new("text", "FONT")
        curve.body, curve.extrude = "T", 0.1
        if self.chance(0.4):
            self.keyed(curve, "offset_x", self.random)
        return [self.place(added("text", curve))]

    def character(self):
        rig = authoring.rig(3)
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in rig.data.edit_bones:
            bone.roll, bone.use_connect = self.uniform(-3, 3), self.chance(0.3)
        bpy.ops.object.mode_set(mode="OBJECT")
        for posed in rig.pose.bones:
            self.move(posed, 0.3)
            bone = posed.bone
            bone.use_relative_parent = self.chance(0.3)
            if self.chance(0.15):
                bone.use_inherit_rotation, bone.use_local_location = (
                    self.chance(0.5),
                    self.chance(0.5),
                )
                bone.inherit_scale = self.choice(("NONE", "AVERAGE", "ALIGNED", "FIX_SHEAR"))
            bone.bbone_segments = 4 if self.chance(0.05) else 1
        if self.objects and self.chance(0.3):
            rig.pose.bones[-1].constraints.new("IK").target = self.choice(self.objects)
        rig.data.pose_position = "REST" if self.chance(0.1) else "POSE"
        body = authoring.skinned(rig)
        body.modifiers[0].use_deform_preserve_volume = self.chance(0.15)
        if self.chance(0.15):
            body.parent = None
        if self.chance(0.2):
            body.modifiers.new("Smooth", "SUBSURF")
        if self.chance(0.3):
            self.add_shape_keys(body)
        return [self.place(rig), body]

    def add_shape_keys(self, obj):
        for _ in range(self.randint(1, 2)):
            block = authoring.shape_key(obj, self.vector(-0.5, 0.5), lambda _: self.chance(0.5))
            block.slider_min, block.slider_max = self.choice((0, -1)), self.choice((1, 0.6, 2))
            block.relative_key = self.choice(obj.data.shape_keys.key_blocks[:-1])
            if self.chance(0.3):
                group = obj.vertex_groups.new(name="Mask")
                group.add([0, 1, 2, 5], 0.7, "REPLACE")
                block.vertex_group = group.name
            if self.chance(0.2):
                block.driver_add("value").driver.expression = "frame / 15"
            else:
                self.keyed(block, "value", lambda: self.uniform(-0.5, 1.5))

    def morph(self):
        obj = authoring.cube(size=1)
        obj.data.transform(Matrix.Translation((2, 0, 0)))
        self.add_shape_keys(obj)
        if self.chance(0.2):
            obj.data.shape_keys.use_relative = False
            self.keyed(obj.data.shape_keys, "eval_time", lambda: self.uniform(0, 25))
        for kind in self.sample(("MIRROR", "SUBSURF", "ARRAY", "SOLIDIFY"), self.randint(0, 2)):
            obj.modifiers.new(kind, kind)
        return [self.place(obj)]

    def deformed(self):
        obj = authoring.primitive("grid", x_subdivisions=3, y_subdivisions=3)
        kind = self.choice(("WAVE", "SIMPLE_DEFORM", "HOOK" if self.objects else "WAVE"))
        modifier = obj.modifiers.new(kind, kind)
        if kind == "SIMPLE_DEFORM":
            self.keyed(modifier, "angle", lambda: self.uniform(-2, 2))
        elif kind == "HOOK":
            modifier.object = self.choice(self.objects)
            modifier.vertex_indices_set([0, 1, 5])
        return [self.place(obj)]

    def on_path(self):
        path, obj = self.place(authoring.path()), authoring.cube(size=1)
        self.keyed(path.data, "eval_time", lambda: self.uniform(0, 12))
        if self.chance(0.5):
            obj.parent = path
        else:
            constraint = obj.constraints.new("FOLLOW_PATH")
            constraint.target, constraint.use_curve_follow = path, self.chance(0.5)
        return [path, obj]

    def scattered(self):
        obj, prototype = authoring.primitive("plane"), self.choice((self.prop, self.deformed))()[0]
        if self.chance(0.3):
            obj.instance_type, prototype.parent, prototype.parent_type = "VERTS", obj, "OBJECT"
            self.place(obj)
            return [obj]
        tree, node = authoring.scatter(obj, prototype)
        if self.chance(0.5):
            time = tree.nodes.new("GeometryNodeInputSceneTime")
            tree.links.new(time.outputs["Seconds"], node.inputs["Rotation"])
        return [prototype, self.place(obj)]

    def instance(self, members):
        self.objects = [obj for obj in self.objects if obj not in members]
        first = self.place(authoring.instance_of(*members))
        collection = first.instance_collection
        collection.instance_offset = self.vector()
        second = added("second", instance_type="COLLECTION", instance_collection=collection)
        if self.place(second) and self.chance(0.3):
            self.place(authoring.instance_of(second))
