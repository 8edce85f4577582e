"""The library's functions, written as C declarations in which every pointer has a length.

A length is an expression of the function's integer arguments. `byte` is memory of any type, and
`strided` is rows that may lie apart. A type with a capital is a record that the library describes
(src/layout.h). A `fallible` result is a size, or negative if memory ran out.
"""

SIGNATURES = """
size meshopt_encodeIndexSequenceBound(size count, size vertices);
size meshopt_encodeIndexSequence(byte out[room], size room, const int indices[count], size count);
fallible kernel_strip_order(int out[count], const int corners[count], size count, size vertices);
void kernel_octahedral(int codes[2 * count], float errors[count], const float normals[3 * count],
    size count, int bits);
void kernel_mark_seams(byte is_apart[count], const byte rows[count * size], size count, size size,
    const int corners[count], const int leaders[vertices], size vertices, int are_floats,
    float tolerance);
size kernel_round_to_grid(float whole[count * width], float bounds[2 * width],
    const float rows[count * width], size count, size width, const double mapping[2 * width],
    float tolerance);

int meshopt_decodeVertexBuffer(byte out[count * stride], size count, size stride,
    const byte data[length], size length);
int meshopt_decodeIndexBuffer(byte out[count * stride], size count, size stride,
    const byte data[length], size length);
int meshopt_decodeIndexSequence(byte out[count * stride], size count, size stride,
    const byte data[length], size length);
void meshopt_decodeFilterOct(byte data[count * stride], size count, size stride);
void meshopt_decodeFilterQuat(byte data[count * stride], size count, size stride);
void meshopt_decodeFilterExp(byte data[count * stride], size count, size stride);

size meshopt_encodeVertexBufferBound(size count, size stride);
size meshopt_encodeVertexBufferLevel(byte out[room], size room, const byte rows[count * stride],
    size count, size stride, int level, int version);
size meshopt_encodeIndexBufferBound(size count, size vertices);
size meshopt_encodeIndexBuffer(byte out[room], size room, const int indices[count], size count);

fallible kernel_distinct_rows(int firsts[count], int kinds[count], const byte rows[count * size],
    size count, size size);

void kernel_dequantize(float out[count * width], const strided rows[count], size count,
    size stride, int type, const double mapping[3 * width], size width);
void kernel_normalize(float vectors[3 * count], size count);
void kernel_gather(byte out[count * size], const strided rows[row_count], size row_count,
    size size, size stride, const int indices[count], size count);
void kernel_copy_rows(strided out[count], size out_stride, const strided rows[count], size stride,
    size size, size count);
float kernel_farthest_distance(const float centre[3], const float positions[3 * count], size count);
float kernel_enclose(float centre[3], const float positions[3 * count], size count);

fallible kernel_audit(const AuditedGroup groups[count], size count,
    const AuditedMesh meshes[mesh_count], size mesh_count, const RowLayout layouts[layout_count],
    size layout_count, const byte data[length], size length, byte marks[mark_count],
    size mark_count);
fallible kernel_join_patches(byte rows[row_count * row_size], float moved[3 * row_count],
    size row_count, size row_size, int corners[corner_count], size corner_count,
    int numbers[number_count], size number_count, const byte groups[8 * group_count],
    size group_count, const StoredRun runs[run_count], const byte drawn[run_count], size run_count,
    const byte data[length], size length, size mesh_vertices, size mesh_triangles);
fallible kernel_weld_cut(int vertex_rows[row_count + 3 * count], int corners[3 * count],
    int corner_rows[3 * count], byte kept[count], const int triangles[3 * count], size count,
    const byte keys[row_count * key_size], size row_count, size key_size);
int kernel_triangle_totals(TriangleTotals totals[count], size count,
    const StoredRun runs[run_count], size run_count);
fallible kernel_check_graphs(const StoredMesh meshes[count], const double triangles[count],
    size count, const StoredGroup groups[group_count], const int chunk_sizes[group_count],
    size group_count, const StoredRun runs[run_count], size run_count);
fallible kernel_open_nodes(byte is_open[count], const double priorities[count],
    const double costs[count], size count, const int links[2 * link_count], size link_count,
    const double budget[1]);

fallible kernel_merge_splats(Splat merged[target], size target, int owners[count],
    float shares[count], float sides[2], const Splat splats[count], size count);
fallible kernel_blend_rows(byte out[4 * target * words], size target,
    const byte rows[4 * count * words], size count, size words, const byte is_blended[words],
    const int owners[count], const float shares[count]);

fallible kernel_trace_beams(Beam beams[room], byte are_ambient[room], size room,
    const Ray rays[ray_count], size ray_count, const Copy copies[copy_count], size copy_count,
    const Shape shapes[shape_count], size shape_count,
    const Triangle triangles[triangle_count], size triangle_count,
    const float normals[3 * normal_count], size normal_count,
    const Material materials[material_count], size material_count, const Light lights[light_count],
    size light_count, float ambient_blur, float sharp_blur);
fallible kernel_sort_beams(BeamNode nodes[2 * count - 1], const Beam beams[count], size count);
void kernel_finest_footprints(float footprints[count], const float centres[3 * count],
    const float radii[count], size count, const BeamNode nodes[node_count], size node_count);

size kernel_number_edges(int corner_edges[count], const int corners[count], size count,
    size vertices, int ends[vertices + 1], int grouped[count]);
void kernel_edge_vertices(int edge_vertices[2 * edges], size edges, const int corner_edges[count],
    const int corners[count], size count);
int kernel_is_valid_and_compact(const int corners[count], size count, size vertices,
    byte used[vertices]);
int kernel_is_one_surface(const int corners[count], const int corner_edges[count], size count,
    size vertices, int scratch[2 * count + 2 * vertices]);
fallible kernel_encode_normals(byte codes[4 * count], int scratch[count],
    byte sharp_edges[edges], size edges,
    const float normals[3 * (count if at_corners else vertices)], int at_corners,
    const float positions[3 * vertices], size vertices, const int corners[count],
    const int corner_edges[count], size count, const int face_starts[faces],
    const byte flat_faces[faces], size faces);
size kernel_compact(int local[count], int used[count], const int indices[count], size count,
    int table[1 << bits], int bits);
fallible kernel_split(int order[count], int sizes[part_count], size part_count,
    const int corners[3 * count], size count, const float positions[3 * vertices], size vertices);
void kernel_read_positions(float out[3 * count], const byte rows[count * width], size count,
    size width, const int counts[part_count], const Part parts[part_count], size part_count);
fallible kernel_first_positions(int firsts[count], const float positions[3 * count], size count);
fallible kernel_open_vertices(int firsts[vertices], const float positions[3 * vertices],
    size vertices, const int corners[3 * count], size count);
fallible kernel_open_meshes(byte is_open[count], const int sizes[2 * count], size count,
    const float positions[3 * vertices], size vertices, const int corners[corner_count],
    size corner_count);
void kernel_claim_places(int owners[vertices], const int places[vertices], size vertices,
    const int corners[3 * triangle_count], size triangle_count,
    const int triangles[count], size count, int owner);

fallible kernel_reduce_group(int sizes[6], const Run table[count], size count,
    const int wedges[width // 4], size width, const int triangles[4], const Part parts[1],
    const byte locked[1], float keep, size tries, float ceiling, int first_number, float rate[1]);
fallible kernel_close_group(int sizes[6], const Run table[count], size count,
    const int wedges[width // 4], size width, const int triangles[4], const Part parts[1],
    float error);
fallible kernel_reduce_meshes(int sizes[6], const Run table[count], size count,
    const int wedges[width // 4], size width, const int triangles[4], const Part parts[count],
    float keep, size tries);
void kernel_collect(byte out[room], size room);

size kernel_count_obj(ObjCounts counts[1], ObjCounts named[room], size room,
    double sample[3 * sample_room], size sample_room, const byte text[length + 8], size length);
int kernel_parse_obj(ObjCounts span[3], const double origin[3], float positions[3 * vertices],
    float colors[3 * vertices], size vertices, float uvs[2 * uv_count], size uv_count,
    float normals[3 * normal_count], size normal_count, int corners[count], int corner_uvs[count],
    int corner_normals[count], size count, int face_sizes[faces], byte flat_faces[faces],
    size faces, int edges[2 * edge_count], size edge_count, const byte text[length + 8],
    size length);

fallible kernel_cell_means(float means[-(-width // side) * -(-height // side)],
    const byte texels[width * height], size width, size height, const float table[256], size side,
    int interpolates);
void kernel_halve_as_light(byte out[width * height // 4], const byte texels[width * height],
    size width, size height, const float light[256], const byte encoded[65536]);

void kernel_prepare_to_fill(byte memory[size], size size);
void kernel_limit_memory(size limit, const byte folder[length], size length);
size kernel_numpy_handler();
size kernel_capsule_name();
"""
