// Encode a group's share of one mesh, as docs/format.md specifies. chunk.h reads it.
#include "chunk.h"
#include "group.h"
#include "rounding.h"

namespace {

const size_t FEW_ROWS = 32; // for which trying each channel in several ways gains next to nothing

// `encode(to, room)` returns how much it wrote. The result lasts until `out` grows again.
template <typename Encode> Span<uint8_t> add_stream(List<char>& out, size_t room, Encode encode) {
    char* start = out.extend(sizeof(uint32_t) + room);
    uint8_t* stream = reinterpret_cast<uint8_t*>(start + sizeof(uint32_t));
    uint32_t size = uint32_t(encode(stream, room));
    memcpy(start, &size, sizeof(size));
    out.count -= room - size;
    return {stream, size};
}

void add_rows(List<char>& out, const void* rows, size_t count, size_t size) {
    int level = count < FEW_ROWS ? 1 : 2;
    add_stream(out, meshopt_encodeVertexBufferBound(count, size), [&](uint8_t* to, size_t room) {
        return meshopt_encodeVertexBufferLevel(to, room, rows, count, size, level, 1);
    });
}

// Vertex numbers are stored less their row's, which makes ascending ones constant and nearly free.
void add_vertex_table(List<char>& out, const Share& share) {
    for (size_t start = 0; start < share.part->row_size; start += WIDEST_STREAM) {
        size_t size = lower(WIDEST_STREAM, share.part->row_size - start);
        char* rows = allocate_unset<char>(share.wedge_count * size);
        for (size_t i = 0; i < share.wedge_count; ++i) {
            Wedge& wedge = share.wedges[i];
            memcpy(rows + i * size, wedge.row() + start, size);
            if (int32_t code = wedge.vertex < 0 ? 0 : wedge.vertex - int32_t(i); !start)
                memcpy(rows + i * size, &code, sizeof(code));
        }
        add_rows(out, rows, share.wedge_count, size);
    }
}

// The codec rotates corners, so each original's number is stored with where its first one went.
void add_triangle_codes(List<char>& out, const Share& share, Span<uint8_t> triangles) {
    uint32_t *decoded = allocate_unset<uint32_t>(3 * share.triangle_count),
             *codes = allocate_unset<uint32_t>(share.original_count);
    meshopt_decodeIndexBuffer(decoded, 3 * share.triangle_count, sizeof(uint32_t), triangles.first,
                              triangles.count);
    for (size_t i = 0; i < share.original_count; ++i) {
        const uint32_t *given = share.corners + 3 * i, *found = decoded + 3 * i;
        uint32_t turn = found[0] == given[0] && found[1] == given[1]   ? 0
                        : found[1] == given[0] && found[2] == given[1] ? 1
                                                                       : 2;
        codes[i] = uint32_t(share.numbers[i] - int32_t(i)) << 2 | turn;
    }
    add_rows(out, codes, share.original_count, sizeof(uint32_t));
}

// Only wedges that were simplified can stand elsewhere than their rows say.
void add_moved_positions(List<char>& out, const Share& share) {
    if (share.original_count == share.triangle_count)
        return;
    Vec3* moved = allocate_unset<Vec3>(share.wedge_count);
    share.part->position.read(share.wedges[0].row(), share.wedges.size, share.wedge_count,
                              &moved->x, 3);
    bool has_any = false;
    for (size_t i = 0; i < share.wedge_count; ++i) {
        bool differs = moved[i] != share.wedges[i].position;
        moved[i] = differs ? share.wedges[i].position : Vec3{NAN, NAN, NAN};
        has_any |= differs;
    }
    if (has_any)
        add_rows(out, moved, share.wedge_count, sizeof(Vec3));
}

// The codec pays for a row's low bytes in the next row too, so those that have any go together.
Share with_unrounded_rows_last(Share share) {
    uint32_t *numbers = allocate_unset<uint32_t>(share.wedge_count), count = 0,
             *corners = allocate_unset<uint32_t>(3 * share.triangle_count);
    Wedges sorted = Wedges::allocated(share.wedge_count, share.wedges.size);
    for (int is_last = 0; is_last < 2; ++is_last)
        for (size_t i = 0; i < share.wedge_count; ++i)
            if (is_unrounded(share.wedges[i].row(), *share.part) == is_last)
                sorted.set(numbers[i] = count++, share.wedges[i]);
    for (size_t i = 0; i < 3 * share.triangle_count; ++i)
        corners[i] = numbers[share.corners[i]];
    share.wedges = sorted;
    share.corners = corners;
    return share;
}

} // namespace

void encode_chunk(const Share& given, List<char>& out) {
    bool may_be_rounded = !given.original_count && given.wedge_count >= FEW_ROWS;
    const Share share = may_be_rounded ? with_unrounded_rows_last(given) : given;
    add_vertex_table(out, share);
    size_t corner_count = 3 * share.triangle_count;
    Span<uint8_t> triangles =
        add_stream(out, meshopt_encodeIndexBufferBound(corner_count, share.wedge_count),
                   [&](uint8_t* to, size_t room) {
                       return meshopt_encodeIndexBuffer(to, room, share.corners, corner_count);
                   });
    if (share.original_count)
        add_triangle_codes(out, share, triangles);
    add_moved_positions(out, share);
}
