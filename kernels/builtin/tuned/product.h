// What the tuned kernels share: c[rows, columns] = a[rows, depth] x b[depth, columns] + bias, for many matrices.
//
// The depth may be cut into `splits` parts of `part_depth` terms. Each part then writes a dense f32 matrix of
// its own, which finish.cl adds up. Launches have one dimension, and count groups by matrix, part and tile.

// A matrix with any type and strides. An operand's outer axis is the rows of a, or the columns of b.
#define OPERAND(name) \
    __global const uchar *restrict name, const int name##_type, int name##_at, const int name##_outer, const int name##_inner
#define SURFACE(qualifier, name) \
    __global qualifier uchar *name, const int name##_type, int name##_at, const int name##_down, const int name##_across
#define AT(name, row, column) (name##_at + (row) * name##_down + (column) * name##_across)
#define LIST(name) __global const int *restrict name
#define RESULT SURFACE(const, bias), SURFACE(, c), const int c_is_listed, LIST(c_columns)
#define C_AT(is_listed, row, column) (c_at + (row) * c_down + ((is_listed) ? c_columns[column] : (column) * c_across))

// With several matrices, `starts` has four entries for each: what to add to a_at, b_at, bias_at and c_at.
// The bias may be c itself. Where b or c is listed, as a convolution's images are, lists take the place of strides.
#define ARGUMENTS                                                                                      \
    const int rows, const int columns, const int depth, const int splits, const int part_depth,        \
    const int matrices, __global const int *starts, const int is_partial, const int has_bias,          \
    OPERAND(a), OPERAND(b), const int b_is_listed, LIST(b_terms), LIST(b_columns), RESULT

#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// Finds this group's matrix, its terms from first_k up to end_k, and its tile. Tiles go down the rows first.
// A warm-up's sizes of 0 get no early return, since PoCL miscompiles what follows a barrier that can be skipped.
#define LOCATE(tile_rows, tile_columns)                                                                       \
    const uint tiles_down = max(1, CEIL_DIV(rows, tile_rows)), parts = max(1, splits);                        \
    const uint tiles = tiles_down * max(1, CEIL_DIV(columns, tile_columns));                                  \
    const uint tile = (uint)get_group_id(0) % tiles, part = (uint)get_group_id(0) / tiles;                    \
    const int first_row = tile % tiles_down * (tile_rows), first_column = tile / tiles_down * (tile_columns); \
    const int first_k = part % parts * part_depth, end_k = min(first_k + part_depth, depth);                  \
    if (matrices > 1) {                                                                                       \
        const int4 start = vload4(part / parts, starts);                                                      \
        a_at += start.s0, b_at += start.s1, bias_at += start.s2;                                              \
        c_at += is_partial ? 0 : start.s3;                                                                    \
    }                                                                                                         \
    c_at += is_partial ? part * rows * columns : 0

#define STORE_RESULT(row, column, sum)                      \
    store_stored(c, c_type, C_AT(c_is_listed, row, column), \
                 (sum) + (has_bias ? load_stored(bias, bias_type, AT(bias, row, column)) : 0.0f))

// Vectors of WIDTH elements: 4, 8 or 16.
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, WIDTH)
typedef WIDE(float) wide;

// From the bits of f16 or bf16.
static inline wide widened(const WIDE(ushort) bits, const int type)
{
    return type == TYPE_F16 ? WIDE(vload_half)(0, (const half *)&bits) : WIDE(as_float)(WIDE(convert_uint)(bits) << 16);
}

// Adjacent elements of f32, f16 or bf16. An `aligned` index is a multiple of WIDTH, which makes it one load on a GPU.
static inline wide load_wide(__global const uchar *data, const int type, const int index, const bool aligned)
{
    if (type == TYPE_F32) {
        __global const float *first = (__global const float *)data + index;
        return aligned ? *(__global const wide *)first : WIDE(vload)(0, first);
    }
    __global const ushort *first = (__global const ushort *)data + index;
    return widened(aligned ? *(__global const WIDE(ushort) *)first : WIDE(vload)(0, first), type);
}
