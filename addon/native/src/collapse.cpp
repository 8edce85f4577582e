// Collapse edges, the least visible first. Every collapse is allowed at its price, so any mesh can
// be reduced to nothing, whatever its seams, holes and separate parts.
#include "damage.h"
#include "heap.h"
#include "rescaled.h"
#include "steps.h"

namespace {

struct Entry {
    float rate;
    uint32_t place;
};

// Half a card is worse than none, so the last triangle of a part goes with the one before it.
void remove_if_alone(Mesh& mesh, uint32_t place, Damage& damage) {
    Corner corner = mesh.only_corner(place);
    if (!corner)
        return;
    uint32_t a = mesh.next_place(corner), b = mesh.previous_place(corner);
    if (!mesh.only_corner(a) || !mesh.only_corner(b))
        return;
    if (mesh[corner].area * AREA > damage.cost)
        return;
    mesh.remove(corner);
    damage.cost *= 2;
}

Outcome collapse(Mesh& mesh, size_t place_count, size_t wedge_count, size_t goal, float ceiling,
                 size_t tries) {
    size_t given = mesh.count;
    mesh.connect(place_count);
    PricedStar star(mesh, given, place_count, wedge_count);
    auto queue = heap_of<Entry>(place_count, [](Entry a, Entry b) { return a.rate < b.rate; });
    Move* moves =
        allocate_unset<Move>(place_count); // without a target once a place's star has changed
    float* errors = allocate<float>(place_count); // of what has been collapsed into a place
    for (uint32_t place = 0; place < place_count; ++place)
        moves[place] = !mesh.locked[place] && star.gather(place)
                           ? star.best_move(tries, Folds::IGNORED)
                           : Move{NONE};
    for (uint32_t place = 0; place < place_count;
         ++place) // apart, so that the processor can overlap the stars
        if (moves[place].target != NONE)
            queue.push({moves[place].damage.rate(), place});

    Outcome outcome = {.errors = errors};
    while (mesh.count > goal && !queue.is_empty()) {
        uint32_t place = queue.pop().place;
        if (!star.gather(place))
            continue;
        Move& move = moves[place];
        auto is_next = [&] { return queue.is_empty() || !(move.damage.rate() > queue.top().rate); };
        if (move.target == NONE)
            move = star.best_move(tries, Folds::IGNORED);
        bool folds =
            is_next() && star.would_fold(move.target); // which is rare, and slow to find out
        if (folds)
            move = star.best_move(tries, Folds::COUNTED);
        if (!is_next()) {
            queue.push({move.damage.rate(), place});
            continue;
        }
        auto [into, damage] = move;
        float rate = damage.rate();
        if (rate > ceiling)
            break;
        star.collapse(into, folds, [&](uint32_t neighbour) { moves[neighbour].target = NONE; });
        remove_if_alone(mesh, into, damage);
        errors[into] = upper(errors[into], errors[place] + damage.error);
        outcome = {outcome.cost + damage.cost, upper(outcome.rate, rate),
                   upper(outcome.error, errors[into]), upper(outcome.blur, damage.blur), errors};
        if (2 * mesh.count <= given + goal) // past halfway, stop short of a leap in the price
            ceiling = lower(ceiling, outcome.rate * LEAP);
    }
    return outcome;
}

} // namespace

Outcome collapse_edges(Mesh& mesh, size_t place_count, size_t wedge_count, size_t goal,
                       float ceiling, size_t tries) {
    auto [own, unit] = Rescaled(mesh.positions, place_count);
    const Vec3* given = mesh.positions;
    mesh.positions = own;
    Outcome found = collapse(mesh, place_count, wedge_count, goal, ceiling / unit / unit, tries);
    mesh.positions = given;
    for (float& error : Span<float>{found.errors, place_count})
        error *= unit;
    return {found.cost * unit * unit, found.rate * unit * unit, found.error * unit,
            found.blur * unit, found.errors};
}
