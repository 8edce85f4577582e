#pragma once

#include "kernel.h"

struct BeamEnd {
    Vec3 centre;
    float radius;    // how far round the centre it stands in for the rays that were not traced
    float footprint; // the length that shows as one pixel
};

// A straight stretch of a path that light takes to the camera. It fills the convex hull of its two
// ends' spheres, and its footprint grows linearly from the fine end to the coarse one.
struct Beam {
    BeamEnd fine, coarse;
};
