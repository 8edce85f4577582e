// The streams of a cache's chunk, as docs/format.md specifies them. The bytes are untrusted: this
// refuses all that codec/rules.py and pgeo/chunks.py refuse, and leaves it to them to say why.
#pragma once

#include "kernel.h"

#include <meshoptimizer.h>

const size_t WIDEST_STREAM = 256, MOST_TRIANGLES = 1 << 16;

class Chunk {
  public:
    Chunk(const uint8_t* data, size_t size) : rest{data, size} {}

    bool is_finished() const { return !rest.count; }

    // `width` is a multiple of 4, up to WIDEST_STREAM.
    bool read_attributes(void* out, size_t count, size_t width) {
        assert(width > 0 && width <= WIDEST_STREAM && width % 4 == 0);
        Bytes stream = next_stream();
        if (meshopt_decodeVertexBuffer(out, count, width, stream.first, stream.count))
            return false;
        if (stream.first[0] & 15) // version 1 ends in its channels' modes
            for (uint8_t channel : Bytes{stream.end() - width / 4, width / 4})
                if (channel > 1 && (channel & 15) != 2)
                    return false;
        return true;
    }

    bool read_triangles(uint32_t* corners, size_t count, size_t vertex_count) {
        Bytes stream = next_stream();
        if (meshopt_decodeIndexBuffer(corners, 3 * count, 4, stream.first, stream.count))
            return false;
        bool sound = !stream.end()[-1] && !stream.end()[-2];
        for (uint8_t code : Bytes{stream.end() - 16, 16})
            sound &= (code & 15) != 15 && code >> 4 != 15;
        uint32_t highest = 0;
        for (size_t i = 0; i < 3 * count; ++i)
            highest = upper(highest, corners[i]);
        return sound && (!count || highest < vertex_count);
    }

  private:
    using Bytes = Span<const uint8_t>;
    Bytes rest;

    // Empty if there is no whole one, which no decoder accepts.
    Bytes next_stream() {
        uint32_t size;
        if (rest.count < sizeof size)
            return {rest.first, 0};
        memcpy(&size, rest.first, sizeof size);
        if (size > rest.count - sizeof size)
            return {rest.first, 0};
        Bytes stream = {rest.first + sizeof size, size};
        rest = {stream.end(), rest.count - sizeof size - size};
        return stream;
    }
};

// Numbers are stored less their row's. They are below 2^31 in a sound chunk.
inline uint32_t vertex_number(uint32_t stored, size_t row) { return stored + uint32_t(row); }
inline uint32_t triangle_number(int32_t code, size_t row) {
    return uint32_t(code >> 2) + uint32_t(row);
}
inline bool is_below(uint32_t number, uint64_t count) {
    return number < lower(count, uint64_t(1) << 31);
}

// Whether the first `originals` triangles stand on vertices of the mesh. Other rows need not be
// one, but as a rule all are.
inline bool has_known_vertices(const uint32_t* rows, size_t words, size_t row_count,
                               const uint32_t* corners, size_t originals, uint64_t mesh_vertices) {
    uint32_t of_rows = 0, of_corners = 0;
    for (size_t row = 0; originals && row < row_count; ++row)
        of_rows = upper(of_rows, vertex_number(rows[row * words], row));
    if (!originals || is_below(of_rows, mesh_vertices))
        return true;
    for (uint32_t row : Span<const uint32_t>{corners, 3 * originals})
        of_corners = upper(of_corners, vertex_number(rows[row * words], row));
    return is_below(of_corners, mesh_vertices);
}
