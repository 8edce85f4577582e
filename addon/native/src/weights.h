// What each kind of change costs the simplifier, as a share of the area that it affects.
// They were tuned on renders of real models: docs/performance.md has the method.
#pragma once

// Squared differences of unit normals, and of colours as displayed, that are plain to see at 1.
const float NORMAL_WEIGHT = 4;
const float COLOR_WEIGHT = 16;
const float STEEP = 0.9f;            // of colours along an edge, at which the edge is checked too
const float NEARLY_THE_SAME = 0.05f; // a difference at which a hard edge may be smoothed over

// Of the area that changes its shading.
const float SHADING = 0.2f;
const float TURN = 0.5f;               // where faces turn, and shading follows them
const float TURN_UNDER_NORMALS = 0.1f; // where it follows the mesh's own normals
const float TURN_LIMIT = 0.25f;
const float FLIP = 0.5f;
const float AWAY = 0.6f; // the cosine at which a face turns from its normals far enough to go dark
const float NEEDLE = 0.01f; // of a star, for leaving a face in it too thin to have a normal

// Of the area that is lost or gained, and of that which a seam sweeps over.
const float AREA = 0.4f;
const float MATERIAL_SEAM = 0.7f;
const float SHADING_SEAM = 0.7f;
const float UV_SEAM = 0.4f;

// Of a distance times the width of the surface that moves by it.
const float SHIFT = 1;
const float SEAM_SHIFT = 0.2f;
const float UV_SLIP = 0.5f;
const float UNTEXTURED =
    0.1f; // UVs that no texture reads still count a little: one may be added later

// Of a distance squared, however thin the surface. This is what keeps a cable's length.
const float REACH = 0.06f;
const float TIE_BREAK = 1e-5f; // of an edge's length squared: on flat ground, short edges go first

const float PINCH = 3;         // times the cost, for leaving an edge with four faces
const float SEAM_ERROR = 4;    // times a seam's contrast, is how much of its shift counts as error
const float SHADING_ERROR = 2; // times a change of shading, is 1 where that is plain to see
const float BLUR = 0.5f;       // of a star's width: the change is strongest at its centre
const float LEAP = 8;          // times the price so far, is where a step ends early
