// Collapse edges, the least visible first. Every collapse is allowed at its price, so any mesh can
// be reduced to nothing, whatever its seams, holes and separate parts.
#include "heap.h"
#include "rescaled.h"
#include "star.h"
#include "steps.h"

namespace {

struct Entry {
    float rate;
    uint32_t place;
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
    auto queue = heap_of<Entry>(place_count, [](Entry a, Entry b) { return a.rate < b.rate; });
    uint32_t* targets = allocate<uint32_t>(place_count); // NONE once a place's star has changed
    float* errors = allocate<float>(place_count);        // of what has been collapsed into a place
    Damage damage;
    for (uint32_t place = 0; place < place_count; ++place)
        if (!mesh.locked[place] && star.gather(place)) {
            targets[place] = star.best_target(tries, damage);
            queue.push({damage.rate(), place});
        }

    Outcome outcome = {};
    while (mesh.count > goal && !queue.is_empty()) {
        uint32_t place = queue.pop().place, &target = targets[place];
        if (!star.gather(place))
            continue;
        if (target == NONE)
            target = star.best_target(tries, damage);
        else
            damage = star.assess(target);
        float rate = damage.rate();
        if (!queue.is_empty() && rate > queue.top().rate) {
            queue.push({rate, place});
            continue;
        }
        if (rate > ceiling)
            break;
        uint32_t into = target;
        star.collapse(into, [&](uint32_t neighbour) { targets[neighbour] = NONE; });
        remove_if_alone(mesh, into, damage);
        errors[into] = upper(errors[into], errors[place] + damage.error);
        outcome = {outcome.cost + damage.cost, upper(outcome.rate, rate), upper(outcome.error, errors[into]),
                   upper(outcome.blur, damage.blur)};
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
    return {found.cost * unit * unit, found.rate * unit * unit, found.error * unit, found.blur * unit};
}
