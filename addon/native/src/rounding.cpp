#include "rounding.h"

namespace {

const float OF_ERROR = 1.f / 8;       // the surface's, next to a place
const float OF_HEIGHT = 1.f / 64;     // of the thinnest triangle there, which then hardly turns
const float OF_VARIATION = 1.f / 2;   // of a normal or a colour, across the plainest triangle
const float MOST_TURN = 1.f / 256;    // of a normal, in radians
const float DISPLAY_STEP = 2.f / 255; // of 8-bit colour, for the square root of the linear value

float spread(const float* a, const float* b, const float* c) {
    float widest = 0;
    for (int i = 0; i < 3; ++i)
        widest = upper(widest, upper(a[i], upper(b[i], c[i])) - lower(a[i], lower(b[i], c[i])));
    return widest;
}

// The nearby value with the most low bytes of zero that is within `leeway`.
template <typename Bits, typename T> T rounded(T value, double leeway) {
    for (int dropped = 8 * lower<int>(sizeof(T) - 1, 2); dropped > 0; dropped -= 8) {
        Bits half = Bits(1 << (dropped - 1));
        T near = __builtin_bit_cast(
            T, Bits(Bits(__builtin_bit_cast(Bits, value) + half) >> dropped << dropped));
        if (fabs(double(near) - double(value)) <= leeway)
            return near;
    }
    return value;
}

// Replace each of a field's first three stored values by `change(stored, component)`.
template <typename T, typename Change> void update(char* row, const Field& field, Change change) {
    for (int c = 0; c < lower(field.width, 3); ++c) {
        char* address = row + field.offset + field.columns[c] * sizeof(T);
        T stored;
        memcpy(&stored, address, sizeof(T));
        stored = change(stored, c);
        memcpy(address, &stored, sizeof(T));
    }
}

// `leeway_at(value)` is in the field's own units.
template <typename LeewayAt> void round_field(char* row, const Field& field, LeewayAt leeway_at) {
    auto leeway = [&](double stored, int c) {
        return leeway_at(float(stored * field.scale[c] + field.shift[c])) / fabs(field.scale[c]);
    };
    if (field.type == 'f')
        update<float>(row, field,
                      [&](float v, int c) { return rounded<uint32_t>(v, leeway(v, c)); });
    else if (field.type == 'H')
        update<uint16_t>(row, field,
                         [&](uint16_t v, int c) { return rounded<uint16_t>(v, leeway(v, c)); });
}

// The row takes the wedge's position, which saves storing both where the wedge has moved.
float round_position(Wedge& wedge, const Field& field, float leeway) {
    Vec3 exact = wedge.position;
    update<float>(wedge.row(), field, [&](float stored, int c) {
        float wanted = float((exact[c] - field.shift[c]) / field.scale[c]);
        return isfinite(wanted) ? rounded<uint32_t>(wanted, leeway / fabs(field.scale[c])) : stored;
    });
    field.read(wedge.row(), 0, 1, &wedge.position.x, 3);
    wedge.position = wedge.position + Vec3{}; // -0.0 becomes 0.0
    return length(wedge.position - exact);
}

} // namespace

Leeway* find_leeways(const Mesh& mesh, size_t place_count, Triangles left, const uint32_t* wedges,
                     const float* errors, const Vec3* grown) {
    Leeway* leeways = allocate_unset<Leeway>(place_count);
    float* nearby_errors = allocate<float>(place_count);
    uint32_t* unpaired = allocate<uint32_t>(place_count); // not zero on an open border
    for (Leeway& leeway : Span<Leeway>{leeways, place_count})
        leeway = {INFINITY, MOST_TURN, INFINITY};
    for (size_t corner = 0; corner < 3 * left.count; corner += 3) {
        const uint32_t *p = left.places + corner, *w = wedges + corner;
        const Look &a = mesh.looks[w[0]], &b = mesh.looks[w[1]], &c = mesh.looks[w[2]];
        Vec3 u = grown[p[1]] - grown[p[0]], v = grown[p[2]] - grown[p[0]];
        float base = sqrtf(upper(dot(u - v, u - v), upper(dot(u, u), dot(v, v))));
        float height = base > 0 ? length(cross(u * (1 / base), v)) : 0,
              error = upper(errors[p[0]], upper(errors[p[1]], errors[p[2]])),
              turn = spread(&a.normal.x, &b.normal.x, &c.normal.x),
              tint = spread(a.color, b.color, c.color);
        for (uint32_t place : Span<const uint32_t>{p, 3}) {
            Leeway& leeway = leeways[place];
            leeway = {lower(leeway.position, height * OF_HEIGHT),
                      lower(leeway.normal, turn * OF_VARIATION),
                      lower(leeway.color, tint * OF_VARIATION)};
            nearby_errors[place] = upper(nearby_errors[place], error);
            unpaired[place] ^= p[0] ^ p[1] ^ p[2] ^ place;
        }
    }
    for (size_t place = 0; place < place_count; ++place) {
        // A copy of the mesh may lie against its border, which therefore keeps to its line.
        float growth = length(grown[place] - mesh.positions[place]),
              moved = upper(unpaired[place] ? 0 : nearby_errors[place], growth);
        if (growth > 0) // a leaf, which stands in for others
            leeways[place] = {leeways[place].position, MOST_TURN, INFINITY};
        leeways[place].position = lower(leeways[place].position, moved * OF_ERROR);
        if (mesh.locked[place])
            leeways[place] = {};
    }
    return leeways;
}

bool is_unrounded(const char* row, const Part& part) {
    const Field& field = part.normal.type == 'f' ? part.normal : part.position;
    const char* low = row + field.offset;
    return field.type == 'f' && field.width == 3 && (low[0] | low[4] | low[8]);
}

float round_wedge(Wedge& wedge, const Part& part, Leeway leeway) {
    if (leeway.normal > 0)
        round_field(wedge.row(), part.normal, [&](float) { return leeway.normal; });
    if (leeway.color > 0 && !part.has_srgb_colors)
        round_field(wedge.row(), part.color, [&](float value) {
            return lower(leeway.color, DISPLAY_STEP * sqrtf(lower(fabsf(value), 1.f)));
        });
    bool is_rounded = leeway.position > 0 && part.position.type == 'f';
    return is_rounded
               ? part.scale * round_position(wedge, part.position, leeway.position / part.scale)
               : 0;
}
