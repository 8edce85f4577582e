// Merge Gaussian splats into fewer that look alike.
//
// Each round puts the splats in Z order, prices the pairs that are near each other in it, and
// merges the cheapest.
#include "layout.h"
#include "mixture.h"

namespace {

const size_t WINDOW = 5;         // partners that a splat tries, on either side in the order
const float ROUND_SHARE = 0.25f; // of the splats, the most pairs that one round merges
const int AXIS_BITS = 16, DIGIT_BITS = 8;

struct Keyed {
    uint64_t key;
    uint32_t item;
};

// A stable radix sort by the low `bits` of the keys. It may swap the two arrays.
void sort_keys(Keyed*& items, Keyed*& spare, size_t count, int bits) {
    const uint32_t digits = 1 << DIGIT_BITS;
    for (int shift = 0; shift < bits; shift += DIGIT_BITS) {
        uint32_t starts[digits + 1] = {};
        for (size_t i = 0; i < count; ++i)
            ++starts[(items[i].key >> shift & (digits - 1)) + 1];
        for (uint32_t digit = 0; digit < digits; ++digit)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; ++i)
            spare[starts[items[i].key >> shift & (digits - 1)]++] = items[i];
        Keyed* sorted = spare;
        spare = items;
        items = sorted;
    }
}

// Put two zeros after each of a number's 21 bits.
uint64_t spread_bits(uint64_t bits) {
    bits = (bits | bits << 32) & 0x1f00000000ffff;
    bits = (bits | bits << 16) & 0x1f0000ff0000ff;
    bits = (bits | bits << 8) & 0x100f00f00f00f00f;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3;
    return (bits | bits << 2) & 0x1249249249249249;
}

class Merger {
  public:
    size_t count;
    float total_price = 0, highest_price = 0;

    Merger(Span<const Splat> splats, float length_unit)
        : count(splats.count), placed(count), unit(length_unit), live(count), next(count),
          names(allocate_unset<uint32_t>(count)), next_names(allocate_unset<uint32_t>(count)),
          parents(allocate_unset<uint32_t>(count)), partners(allocate_unset<uint32_t>(count)),
          weights(allocate_unset<float>(count)), prices(allocate_unset<float>(count)),
          best(allocate_unset<float>(count)), is_taken(allocate_unset<uint8_t>(count)),
          items(allocate_unset<Keyed>(count)), spare(allocate_unset<Keyed>(count)) {
        for (uint32_t i = 0; i < count; ++i) {
            live.set(i, splats.first[i], unit);
            weights[i] = live[WEIGHT][i];
            names[i] = parents[i] = i;
        }
    }

    void reduce_to(size_t target) {
        for (size_t round = 0; count > target; ++round) {
            arrange(round);
            find_partners();
            placed = count;
            merge_cheapest(lower(count - target, size_t(ROUND_SHARE * float(count)) + 1));
        }
    }

    // Write the merged splats, and for each of the source's its owner and its share of that.
    void finish(Splat* merged, uint32_t* owners, float* shares) {
        uint32_t *numbers = next_names, *places = partners;
        float* areas = prices;
        for (uint32_t place = 0; place < placed; ++place)
            areas[place] = is_live(place) ? live.area(place) : 0;
        for (uint32_t place = 0, number = 0; number < count; ++place)
            if (is_live(place)) {
                merged[number] = live.splat(place, unit, support(place, areas));
                numbers[names[place]] = number++;
                places[names[place]] = place;
            }
        for (uint32_t i = 0; i < live.room; ++i) {
            uint32_t root = i;
            while (parents[root] != root)
                root = parents[root];
            owners[i] = numbers[root];
            shares[i] = weights[i] / live[WEIGHT][places[root]];
        }
    }

  private:
    size_t placed; // the places in use, some by splats that the last round merged away
    float unit;
    Mixture live, next;
    uint32_t *names, *next_names; // of each place: the source's splat that stands for it
    uint32_t* parents;            // of each of the source's: the one that it was merged into
    uint32_t* partners;
    float *weights, *prices, *best;
    uint8_t* is_taken;
    Keyed *items, *spare;

    // Sum how opaque its neighbours in the order are at a splat's centre. Only those that are live
    // have `areas`.
    float support(size_t place, const float* areas) const {
        float sum = 0;
        size_t reach = 3 * WINDOW, end = lower(place + reach + 1, placed);
        for (size_t other = upper(place, reach) - reach; other < end; ++other)
            sum += other != place && areas[other] != 0 ? live.opacity_at(place, other, areas[other])
                                                       : 0;
        return sum;
    }

    bool is_live(size_t place) const { return parents[names[place]] == names[place]; }

    // Close up the places, in Z order. Each round shifts the order's grid, so that
    // neighbours which one order keeps apart meet in another.
    void arrange(size_t round) {
        auto position = [&](size_t i) { return Vec3{live[X][i], live[Y][i], live[Z][i]}; };
        Vec3 centre;
        float radius = upper(enclose(centre, placed, position), 1e-20f);
        const float half = float(1 << (AXIS_BITS - 1)), steps[] = {0.819f, 0.671f, 0.550f};
        for (uint32_t place = 0, i = 0; place < placed; ++place) {
            if (!is_live(place))
                continue;
            items[i] = {0, place};
            for (int k = 0; k < 3; ++k) {
                float shift = steps[k] * float(round) - float(size_t(steps[k] * float(round)));
                float share = clamp((live[X + k][place] - centre[k]) / radius * 0.5f + 0.5f, 0, 1);
                items[i].key |= spread_bits(uint64_t((share + shift) * half)) << k;
            }
            ++i;
        }
        sort_keys(items, spare, count, 3 * AXIS_BITS);
        for (int field = 0; field < FIELDS; ++field)
            for (size_t i = 0; i < count; ++i)
                next[field][i] = live[field][items[i].item];
        for (size_t i = 0; i < count; ++i)
            next_names[i] = names[items[i].item];
        exchange(live, next);
        exchange(names, next_names);
    }

    void find_partners() {
        for (uint32_t i = 0; i < count; ++i) {
            best[i] = 3e38f;
            partners[i] = i ? i - 1 : 1;
        }
        for (uint32_t step = 1; step <= WINDOW && step < count; ++step) {
            live.price(prices, count - step, step);
            keep_cheaper(best, partners, prices, count - step, step);
            keep_cheaper(best + step, partners + step, prices, count - step, 0);
        }
    }

    // Offer to each item `i` the partner `first + i`, at its price.
    static void keep_cheaper(float* __restrict lowest, uint32_t* __restrict chosen,
                             const float* __restrict offers, size_t size, uint32_t first) {
        for (uint32_t i = 0; i < size; ++i) {
            uint32_t cheaper = -uint32_t(offers[i] < lowest[i]); // a mask, so that it vectorizes
            chosen[i] = (cheaper & (first + i)) | (~cheaper & chosen[i]);
            lowest[i] = lower(offers[i], lowest[i]);
        }
    }

    // Only the cheaper offers count. One whose partner is taken waits for the next round.
    void merge_cheapest(size_t most) {
        for (uint32_t i = 0; i < count; ++i)
            items[i] = {__builtin_bit_cast(uint32_t, best[i]) >> 16, i};
        sort_keys(items, spare, count, 16);
        memset(is_taken, 0, count);
        size_t merged = 0, considered = count * 3 / 4 + 1;
        for (const Keyed* offer = items; offer < items + considered && merged < most; ++offer) {
            uint32_t one = offer->item, other = partners[one];
            if (is_taken[one] || is_taken[other])
                continue;
            is_taken[one] = is_taken[other] = 1;
            total_price += best[one];
            highest_price = upper(highest_price, best[one]);
            live.merge(one, other);
            parents[names[other]] = names[one];
            ++merged;
        }
        count -= merged;
    }

    template <typename T> static void exchange(T& a, T& b) {
        T first = a;
        a = b;
        b = first;
    }
};

// Return a power of two near the splats' typical size, or larger if they lie very far apart.
float unit_of(Span<const Splat> splats) {
    auto exponent = [](float value) { return __builtin_bit_cast(uint32_t, value) >> 23 & 255; };
    uint64_t sum = 0;
    float farthest = 0;
    for (const Splat& splat : splats)
        for (int k = 0; k < 3; ++k) {
            sum += exponent(splat.scale[k]);
            farthest = upper(farthest, fabsf(splat.position[k]));
        }
    uint32_t typical = uint32_t(sum / (3 * splats.count));
    typical = lower(upper(upper(typical, exponent(farthest / WIDEST_RANGE)), 64u), 160u);
    return __builtin_bit_cast(float, typical << 23);
}

} // namespace

LAYOUT(Splat, Splat, MEMBER(position), MEMBER(scale), MEMBER(rotation), MEMBER(radiance))

// Merge `count` splats into `target`, which is from 1 to `count`. Each of the source's gets the
// number of its `owner`, and its `share` of that one's weight. `sides` are those of two squares:
// what looks different after the dearest merge, and after the mean one.
//
// The positions are finite. The other values may be anything.
KERNEL ptrdiff_t kernel_merge_splats(Splat* merged, size_t target, uint32_t* owners, float* shares,
                                     float* sides, const Splat* splats, size_t count) {
    assert(target >= 1 && target <= count);
    return with_memory([&] {
        float unit = unit_of({splats, count});
        Merger merger({splats, count}, unit);
        merger.reduce_to(target);
        merger.finish(merged, owners, shares);
        float mean_price = merger.total_price / float(upper<size_t>(count - target, 1));
        sides[0] = sqrtf(lower(merger.highest_price, 1e36f)) * unit;
        sides[1] = sqrtf(lower(mean_price, 1e36f)) * unit;
    });
}

// Make a row for each owner. It is a copy of the row with the greatest share, but the words that
// `is_blended` marks are floats, and become the mean by the shares. Each owner has a row.
//
// A mean keeps only as many bits as a half float has, so that it encodes small.
KERNEL ptrdiff_t kernel_blend_rows(uint32_t* out, size_t target, const uint32_t* rows, size_t count,
                                   size_t words, const uint8_t* is_blended, const uint32_t* owners,
                                   const float* shares) {
    assert(all_below(owners, count, target));
    return with_memory([&] {
        float *sums = allocate<float>(target * words), *greatest = allocate<float>(target);
        uint32_t *heaviest = allocate<uint32_t>(target), *masks = allocate<uint32_t>(words);
        for (size_t word = 0; word < words; ++word)
            masks[word] = is_blended[word] ? ~0u : 0;
        for (uint32_t i = 0; i < count; ++i) {
            float* __restrict sum = sums + owners[i] * words, share = shares[i];
            for (size_t word = 0; word < words; ++word)
                sum[word] +=
                    share * __builtin_bit_cast(float, rows[i * words + word] & masks[word]);
            if (share >= greatest[owners[i]]) {
                greatest[owners[i]] = share;
                heaviest[owners[i]] = i;
            }
        }
        for (size_t i = 0; i < target; ++i)
            for (size_t word = 0; word < words; ++word) {
                uint32_t mean = __builtin_bit_cast(uint32_t, sums[i * words + word]);
                out[i * words + word] = ((mean + 0x1000) & ~0x1fffu & masks[word]) |
                                        (rows[heaviest[i] * words + word] & ~masks[word]);
            }
    });
}
