// Collapse edges, the least visible first. Every collapse is allowed at its price, so any mesh can
// be reduced to nothing, whatever its seams, holes and separate parts.
#include "rescaled.h"
#include "star.h"
#include "steps.h"

namespace {

// Places by their rate, in bands that are a sixteenth of an octave wide. Within a band the first in
// is the first out. Unlike a heap's, each operation takes constant time.
class Queue {
  public:
    explicit Queue(size_t place_count) : next(allocate_unset<uint32_t>(place_count)) {}

    bool is_empty() const { return !filled_words; }
    bool has_cheaper_than(float rate) const { return !is_empty() && lowest_band() < band_of(rate); }

    void push(float rate, uint32_t place) {
        uint32_t band = band_of(rate);
        uint64_t &word = filled[band / 64], bit = uint64_t(1) << band % 64;
        (word & bit ? next[last[band]] : first[band]) = place;
        last[band] = place, word |= bit, filled_words |= uint64_t(1) << band / 64;
    }

    uint32_t pop() {
        uint32_t band = lowest_band(), place = first[band];
        if (place != last[band])
            first[band] = next[place];
        else if (!(filled[band / 64] &= filled[band / 64] - 1))
            filled_words &= filled_words - 1;
        return place;
    }

  private:
    static constexpr uint32_t BANDS = 4096;
    uint64_t filled[BANDS / 64] = {}, filled_words = 0; // a bit for each band, and for each 64 of them
    uint32_t first[BANDS], last[BANDS], *next;

    // A float's exponent and first four bits, which rise with it.
    static uint32_t band_of(float rate) { return __builtin_bit_cast(uint32_t, rate) >> 19 & (BANDS - 1); }

    uint32_t lowest_band() const {
        uint32_t word = __builtin_ctzll(filled_words);
        return 64 * word + __builtin_ctzll(filled[word]);
    }
};

// Half a card is worse than none, so the last triangle of a part goes with the one before it.
void remove_if_alone(Mesh& mesh, uint32_t place, Damage& damage) {
    uint32_t corner = mesh.only_corner(place);
    if (corner == NONE)
        return;
    uint32_t a = mesh.places[next_corner(corner)], b = mesh.places[previous_corner(corner)];
    if (mesh.only_corner(a) == NONE || mesh.only_corner(b) == NONE)
        return;
    Vec3 to_a = mesh.positions[a] - mesh.positions[place], to_b = mesh.positions[b] - mesh.positions[place];
    if (length(cross(to_a, to_b)) / 2 * AREA > damage.cost)
        return;
    mesh.remove(corner);
    damage.cost *= 2;
}

Outcome collapse(Mesh& mesh, size_t place_count, size_t wedge_count, size_t goal, float ceiling, size_t tries) {
    size_t given = mesh.count;
    mesh.connect(place_count);
    Star star(mesh, given, place_count, wedge_count);
    Queue queue(place_count);
    uint32_t* targets = allocate<uint32_t>(place_count); // NONE once a place's star has changed
    float* errors = allocate<float>(place_count);        // of what has been collapsed into a place
    Damage damage;
    for (uint32_t place = 0; place < place_count; ++place)
        if (!mesh.locked[place] && star.gather(place)) {
            targets[place] = star.best_target(tries, damage);
            queue.push(damage.rate(), place);
        }

    Outcome outcome = {};
    while (mesh.count > goal && !queue.is_empty()) {
        uint32_t place = queue.pop(), &target = targets[place];
        if (!star.gather(place))
            continue;
        if (target == NONE)
            target = star.best_target(tries, damage);
        else
            damage = star.assess(target);
        float rate = damage.rate();
        if (queue.has_cheaper_than(rate)) {
            queue.push(rate, place);
            continue;
        }
        if (rate > ceiling)
            break;
        uint32_t into = target;
        star.collapse(into, [&](uint32_t neighbour) { targets[neighbour] = NONE; });
        remove_if_alone(mesh, into, damage);
        errors[into] = upper(errors[into], errors[place] + damage.error);
        outcome = {outcome.cost + damage.cost, upper(outcome.rate, rate), upper(outcome.error, errors[into])};
        if (2 * mesh.count <= given + goal) // past halfway, stop short of a leap in the price
            ceiling = lower(ceiling, outcome.rate * LEAP);
    }
    return outcome;
}

} // namespace

Outcome collapse_edges(Mesh& mesh, size_t place_count, size_t wedge_count, size_t goal, float ceiling, size_t tries) {
    auto [own, unit] = Rescaled(mesh.positions, place_count);
    mesh.positions = own;
    Outcome found = collapse(mesh, place_count, wedge_count, goal, ceiling / unit / unit, tries);
    return {found.cost * unit * unit, found.rate * unit * unit, found.error * unit};
}
