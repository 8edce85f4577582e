// Wavefront OBJ, a block of whole statements at a time. A first pass counts what each block holds,
// so the second can fill arrays of the right size, and take the blocks in any order.
//
// Both kernels take any bytes as `text`, if the last is a line feed and OBJ_PADDING more follow.
#include "layout.h"
#include "obj_text.h"

// What a file has had up to some place in it.
struct ObjCounts {
    int64_t byte; // that place, within its block
    int64_t positions, colors, uvs, normals, faces, corners, edges;
    int64_t is_smooth; // by the latest `s`
};

LAYOUT(ObjCounts, ObjCounts, MEMBER(byte), MEMBER(positions), MEMBER(colors), MEMBER(uvs),
       MEMBER(normals), MEMBER(faces), MEMBER(corners), MEMBER(edges), MEMBER(is_smooth))

namespace {

// As `Fault` in native/obj_kernels.py.
enum Fault { NO_FAULT, NOT_A_NUMBER, TOO_FEW_NUMBERS, NOT_AN_INDEX, OUT_OF_RANGE, MISCOUNTED };

enum Keyword { POSITION, UV, NORMAL, FACE, LINE, NAMED, OTHER };

constexpr int COLORED_WORDS = 6; // of a `v` statement

// Step over a statement's keyword, and follow the smoothing, which each object begins without.
// NAMED statements are those that Python interprets.
Keyword read_keyword(ObjCursor& cursor, ObjCounts& counts) {
    while (*cursor.at != '\n' && is_blank(*cursor.at))
        ++cursor.at;
    if (cursor.take("f"))
        return FACE;
    if (cursor.take("v"))
        return POSITION;
    if (cursor.take("vt"))
        return UV;
    if (cursor.take("vn"))
        return NORMAL;
    if (cursor.take("l"))
        return LINE;
    if (cursor.take("s")) {
        counts.is_smooth =
            cursor.next_word() && !(cursor.take("0") || cursor.take("off") || cursor.take("null"));
        return OTHER;
    }
    if (cursor.take("o")) {
        counts.is_smooth = false;
        return NAMED;
    }
    return cursor.take("usemtl") || cursor.take("mtllib") || cursor.take("cstype") ? NAMED : OTHER;
}

int64_t skip_words(ObjCursor& cursor) {
    int64_t words = 0;
    for (; cursor.next_word(); ++words)
        cursor.skip_word();
    return words;
}

// Counts the words of statements, quickly wherever no comment or backslash is near.
class WordCounter {
    const char *comment, *backslash; // the next of each, or the text's end

    static const char* find(const ObjCursor& cursor, char sought) {
        const void* found = memchr(cursor.at, sought, size_t(cursor.end - cursor.at));
        return found ? static_cast<const char*>(found) : cursor.end;
    }

  public:
    explicit WordCounter(const ObjCursor& cursor)
        : comment(find(cursor, '#')), backslash(find(cursor, '\\')) {}

    // Leaves the cursor on the statement's last line.
    int64_t operator()(ObjCursor& cursor) {
        comment = comment < cursor.at ? find(cursor, '#') : comment;
        backslash = backslash < cursor.at ? find(cursor, '\\') : backslash;
        const char *first = cursor.at, *line_feed = find(cursor, '\n');
        if (lower(comment, backslash) < line_feed)
            return skip_words(cursor);
        cursor.at = line_feed;
        return count_plain_words(first, line_feed);
    }
};

// What a float cannot hold becomes NaN.
float narrowed(double value) { return fabs(value) < 3e38 ? float(value) : NAN; }

struct Parser {
    ObjCursor cursor;
    ObjCounts counts, limits, totals;
    const double* origin;
    float *positions, *colors, *uvs, *normals;
    int32_t *corners, *corner_uvs, *corner_normals, *face_sizes, *edges;
    uint8_t* flat_faces;

    Fault statement() {
        switch (read_keyword(cursor, counts)) {
        case POSITION: return position();
        case UV: return vector(uvs, counts.uvs, limits.uvs, 1, 2);
        case NORMAL: return vector(normals, counts.normals, limits.normals, 3, 3);
        case FACE: return face();
        case LINE: return line();
        default: return NO_FAULT;
        }
    }

    // Read up to `most` numbers, and step over any further words.
    Fault numbers(double* values, int least, int most, int& count) {
        for (count = 0; count < most && cursor.next_word(); ++count)
            if (!cursor.number(values[count]))
                return NOT_A_NUMBER;
        skip_words(cursor);
        return count < least ? TOO_FEW_NUMBERS : NO_FAULT;
    }

    Fault position() {
        double values[COLORED_WORDS];
        int count;
        if (Fault fault = numbers(values, 3, COLORED_WORDS, count))
            return fault;
        if (counts.positions >= limits.positions)
            return MISCOUNTED;
        const int64_t row = 3 * counts.positions++;
        for (int c = 0; c < 3; ++c) {
            positions[row + c] = narrowed(values[c] - origin[c]);
            if (totals.colors)
                colors[row + c] = count == COLORED_WORDS ? narrowed(values[3 + c]) : NAN;
        }
        return NO_FAULT;
    }

    Fault vector(float* rows, int64_t& row, int64_t limit, int least, int width) {
        double values[3] = {};
        int count;
        if (Fault fault = numbers(values, least, width, count))
            return fault;
        if (row >= limit)
            return MISCOUNTED;
        for (int c = 0; c < width; ++c)
            rows[width * row + c] = narrowed(values[c]);
        ++row;
        return NO_FAULT;
    }

    // Turn an index from 1, or back from the latest row, into one from 0. None becomes -1.
    static bool resolve(int64_t given, int64_t so_far, int64_t total, int32_t& index) {
        const int64_t row = given < 0 ? so_far + given : given - 1;
        index = int32_t(row);
        return !given || (row >= 0 && row < total);
    }

    // Read `v`, `v/vt`, `v//vn` or `v/vt/vn`. Indices of a kind that the file lacks are ignored.
    Fault corner(int32_t& vertex, int32_t& uv, int32_t& normal) {
        int64_t given[3] = {cursor.integer(), 0, 0};
        for (int kind = 1; kind < 3 && *cursor.at == '/'; ++kind) {
            ++cursor.at;
            given[kind] = cursor.integer();
        }
        if (!given[0] || !cursor.is_at_word_end())
            return NOT_AN_INDEX;
        const bool in_range =
            resolve(given[0], counts.positions, totals.positions, vertex) &&
            resolve(totals.uvs ? given[1] : 0, counts.uvs, totals.uvs, uv) &&
            resolve(totals.normals ? given[2] : 0, counts.normals, totals.normals, normal);
        return in_range ? NO_FAULT : OUT_OF_RANGE;
    }

    Fault face() {
        const int64_t first = counts.corners;
        for (int32_t vertex, uv, normal; cursor.next_word(); ++counts.corners) {
            if (Fault fault = corner(vertex, uv, normal))
                return fault;
            if (counts.corners >= limits.corners)
                return MISCOUNTED;
            corners[counts.corners] = vertex;
            if (totals.uvs)
                corner_uvs[counts.corners] = uv;
            if (totals.normals)
                corner_normals[counts.corners] = normal;
        }
        if (counts.faces >= limits.faces)
            return MISCOUNTED;
        face_sizes[counts.faces] = int32_t(counts.corners - first);
        flat_faces[counts.faces++] = !counts.is_smooth;
        return NO_FAULT;
    }

    Fault line() {
        for (int32_t previous = -1, vertex, uv, normal; cursor.next_word(); previous = vertex) {
            if (Fault fault = corner(vertex, uv, normal))
                return fault;
            if (previous < 0)
                continue;
            if (counts.edges >= limits.edges)
                return MISCOUNTED;
            edges[2 * counts.edges] = previous;
            edges[2 * counts.edges++ + 1] = vertex;
        }
        return NO_FAULT;
    }
};

} // namespace

// Add what the block holds to `counts`. Return the number of its NAMED statements, and write the
// counts at the start of the first `room` of them. `sample` gets the block's first positions, with
// NaN for what is no number; any rows beyond those stay as they are.
KERNEL size_t kernel_count_obj(ObjCounts* counts, ObjCounts* named, size_t room, double* sample,
                               size_t sample_room, const char* text, size_t length) {
    assert(length && text[length - 1] == '\n');
    ObjCounts now = *counts;
    ObjCursor cursor = {text, text + length};
    WordCounter count_words(cursor);
    size_t named_count = 0, sampled = 0;
    for (; cursor.at < cursor.end; cursor.skip_line()) {
        now.byte = cursor.at - text;
        switch (read_keyword(cursor, now)) {
        case POSITION:
            if (sampled < sample_room) {
                ObjCursor ahead = cursor;
                for (double& value : Span<double>{sample + 3 * sampled++, 3})
                    if (!ahead.next_word() || !ahead.number(value))
                        value = NAN;
            }
            ++now.positions;
            now.colors += count_words(cursor) >= COLORED_WORDS;
            break;
        case UV:
            ++now.uvs;
            count_words(cursor);
            break;
        case NORMAL:
            ++now.normals;
            count_words(cursor);
            break;
        case FACE:
            ++now.faces;
            now.corners += count_words(cursor);
            break;
        case LINE: now.edges += upper(count_words(cursor) - 1, int64_t(0)); break;
        case NAMED:
            if (named_count++ < room)
                named[named_count - 1] = now;
            break;
        case OTHER: break;
        }
    }
    *counts = now;
    return named_count;
}

// Fill the block's rows of the file's arrays. `span` is the counts before the block, those after
// it, and the file's totals, which are the arrays' lengths and below 2^31. Positions are less
// `origin`. An absent colour is NaN, and an absent index -1. The arrays of colours and of a
// corner's UV or normal are not touched if the file has none of those.
//
// Return a Fault. If there is one, `span[0].byte` is where its statement starts. Otherwise every
// row of the block has been written, and every index is in range.
KERNEL int kernel_parse_obj(ObjCounts* span, const double* origin, float* positions, float* colors,
                            size_t position_count, float* uvs, size_t uv_count, float* normals,
                            size_t normal_count, int32_t* corners, int32_t* corner_uvs,
                            int32_t* corner_normals, size_t corner_count, int32_t* face_sizes,
                            uint8_t* flat_faces, size_t face_count, int32_t* edges,
                            size_t edge_count, const char* text, size_t length) {
    assert(length && text[length - 1] == '\n');
    const ObjCounts limits = span[1], totals = span[2];
    assert(totals.positions < INT32_MAX && totals.uvs < INT32_MAX && totals.normals < INT32_MAX);
    assert((colors || !totals.colors) && (corner_uvs || !totals.uvs) &&
           (corner_normals || !totals.normals));
    if (size_t(limits.positions) > position_count || size_t(limits.uvs) > uv_count ||
        size_t(limits.normals) > normal_count || size_t(limits.corners) > corner_count ||
        size_t(limits.faces) > face_count || size_t(limits.edges) > edge_count)
        return MISCOUNTED;
    Parser parser = {{text, text + length},
                     span[0],
                     limits,
                     totals,
                     origin,
                     positions,
                     colors,
                     uvs,
                     normals,
                     corners,
                     corner_uvs,
                     corner_normals,
                     face_sizes,
                     edges,
                     flat_faces};
    for (ObjCursor& cursor = parser.cursor; cursor.at < cursor.end; cursor.skip_line()) {
        span[0].byte = cursor.at - text;
        if (Fault fault = parser.statement())
            return fault;
    }
    const ObjCounts& done = parser.counts;
    const bool is_whole = done.positions == limits.positions && done.uvs == limits.uvs &&
                          done.normals == limits.normals && done.faces == limits.faces &&
                          done.corners == limits.corners && done.edges == limits.edges;
    return is_whole ? NO_FAULT : MISCOUNTED;
}
