// The product on matrix units. A group computes a tile of c from slices of a and b in local memory, and each of its
// warps keeps blocks of sums in registers. It follows product.h with a WIDTH of 8, unit.h and a vendor's header.
//
// Tunables, of which the sizes are powers of two:
//   TILE_ROWS, TILE_COLUMNS   a group's share of c
//   WARP_ROWS, WARP_COLUMNS   a warp's share
//   STEPS                     steps of the depth in a slice: 2 or 4
//   STAGES                    slices that are in local memory or on their way there
// For X in A and B, X_DEEP says that the depth is the closer packed axis, and X_ALIGNED that whole pieces along that
// axis can be copied. Other factors are gathered one by one, into a deep slice. C_ALIGNED says that c's rows are whole,
// aligned vectors. B_LISTED and C_LISTED stand for the arguments of those names. A finished sum of integers is rounded
// to f32, so its depth must not be split.

#define WARPS_DOWN (TILE_ROWS / WARP_ROWS)
#define ITEMS (WARPS_DOWN * TILE_COLUMNS / WARP_COLUMNS * WARP)
#define DEPTH (STEPS * IN_STEP)
#define BLOCKS_DOWN (WARP_ROWS / 16)
#define BLOCKS_ACROSS (WARP_COLUMNS / 16)

// In pieces, for an operand of which a tile has `size` rows or columns.
#define SLICE(size) ((size) * 2 * STEPS)
#define PITCH(size, deep) ((deep) ? 2 * STEPS : (size) / IN_PIECE)
#define STAGE (SLICE(TILE_ROWS) + SLICE(TILE_COLUMNS))
#define A_LIES_DEEP (A_DEEP || !A_ALIGNED)
#define B_LIES_DEEP (B_DEEP || !B_ALIGNED)

// The part of an operand that the next slice comes from. Rows or columns from `extent` on are zero.
typedef struct {
    __global const factor *first;
    int outer, inner, extent;
    __global const int *terms, *outers;  // The lists, if it has any.
} source;

// Each brings the n-th piece of a slice. Terms from `count` on are zero, and it may be negative.
static inline void copy(__local uint4 *slice, const uint n, const uint size, const bool deep, const source x,
                        const int count)
{
    const uint pitch = PITCH(size, deep), line = n / pitch, piece = n % pitch;
    const int outer = deep ? line : piece * IN_PIECE, k = deep ? piece * IN_PIECE : line;
    const uint offset = deep ? (uint)outer * x.outer + k : outer + (uint)k * x.inner;
    copy_piece(slice + piece_at(line, piece, pitch), x.first + offset, outer < x.extent && k < count);
}

// Neighbouring work items read along the closer packed axis.
static inline void gather(__local uint4 *slice, const uint n, const uint size, const bool deep, const source x,
                          const int count, const bool is_listed)
{
    const uint pitch = PITCH(size, true);
    const int outer = deep ? n / pitch : n % size, piece = deep ? n % pitch : n / size;
    uint words[4] = {0, 0, 0, 0};
    if (outer < x.extent) {
        const int start = is_listed ? x.outers[outer] : outer * x.outer;
        EACH(i, IN_PIECE) {
            const int k = piece * IN_PIECE + i;
            const uint bits = k < count ? x.first[start + (is_listed ? x.terms[k] : k * x.inner)] : 0;
            words[i * FACTOR_BYTES / 4] |= bits << i * FACTOR_BYTES % 4 * 8;
        }
    }
    slice[piece_at(outer, piece, pitch)] = (uint4)(words[0], words[1], words[2], words[3]);
}

#define FETCH_SLICE(slice, size, x, deep, aligned, is_listed, count)                        \
    EACH(i, CEIL_DIV(SLICE(size), ITEMS)) if (SLICE(size) >= ITEMS || item < SLICE(size)) { \
        if (aligned)                                                                        \
            copy(slice, item + i * ITEMS, size, deep, x, count);                            \
        else                                                                                \
            gather(slice, item + i * ITEMS, size, deep, x, count, is_listed);               \
    }
#define ADVANCE(count) \
    from_a.first += (count) * a_inner, from_b.first += !B_LISTED * (count) * b_inner, from_b.terms += B_LISTED * (count)
#define FETCH(stage, count)                                                                         \
    FETCH_SLICE(stage, TILE_ROWS, from_a, A_DEEP, A_ALIGNED, false, count)                          \
    FETCH_SLICE(stage + SLICE(TILE_ROWS), TILE_COLUMNS, from_b, B_DEEP, B_ALIGNED, B_LISTED, count) \
    ADVANCE(DEPTH)

// A step's fragments go to one of two sets of registers, while the other set is multiplied.
#define READ(step)                                                                                            \
    EACH(i, BLOCKS_DOWN) a_fragments[(step) % 2][i] =                                                         \
        load_fragment(stage, PITCH(TILE_ROWS, A_LIES_DEEP), A_LIES_DEEP, top + 16 * i, step, true);           \
    EACH(j, BLOCKS_ACROSS) b_fragments[(step) % 2][j] =                                                       \
        load_fragment(stage + SLICE(TILE_ROWS), PITCH(TILE_COLUMNS, B_LIES_DEEP), B_LIES_DEEP, side + 16 * j, \
                      step, false)
#define MULTIPLY(step)                          \
    EACH(i, BLOCKS_DOWN) EACH(j, BLOCKS_ACROSS) \
        sums[i][j] = multiply(sums[i][j], a_fragments[(step) % 2][i], b_fragments[(step) % 2][j])

// Sums leave through local memory, a strip of 16 rows for each warp at a time, so that the stores are whole vectors.
#define STRIP_PITCH (WARP_COLUMNS + 8)
#define STRIPS (ITEMS / WARP * 16 * STRIP_PITCH / 4)
#define AT_ONCE (C_ALIGNED ? 8 : 1)

static inline void store_eight(__global uchar *c, const int index, const float *numbers)
{
    const float8 all = vload8(0, numbers);
    if (C_TYPE == TYPE_F16) {
        ushort8 halves;
        vstorea_half8_rte(all, 0, (half *)&halves);
        *(__global uint4 *)((__global ushort *)c + index) = as_uint4(halves);
    } else if (C_TYPE == TYPE_BF16) {
        uint words[4];
        EACH(i, 4) words[i] = float_to_bf16(numbers[2 * i]) | (uint)float_to_bf16(numbers[2 * i + 1]) << 16;
        *(__global uint4 *)((__global ushort *)c + index) = (uint4)(words[0], words[1], words[2], words[3]);
    } else {
        *(__global float8 *)((__global float *)c + index) = all;
    }
}

__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
__kernel void product_matrix(ARGUMENTS)
{
    // A copy is fastest into a whole line of the memory's banks.
    __local uint4 room[STAGES * STAGE > STRIPS ? STAGES * STAGE : STRIPS] __attribute__((aligned(128)));
    LOCATE(TILE_ROWS, TILE_COLUMNS);
    const uint item = get_local_id(0), warp = item / WARP;
    const uint top = warp % WARPS_DOWN * WARP_ROWS, side = warp / WARPS_DOWN * WARP_COLUMNS;
    source from_a = {(__global const factor *)a + a_at + first_row * a_outer, a_outer, a_inner, rows - first_row};
    source from_b = {(__global const factor *)b + b_at + !B_LISTED * first_column * b_outer, b_outer, b_inner,
                     columns - first_column, b_terms, b_columns + B_LISTED * first_column};

    fragment a_fragments[2][BLOCKS_DOWN], b_fragments[2][BLOCKS_ACROSS];
    block sums[BLOCKS_DOWN][BLOCKS_ACROSS];
    EACH(i, BLOCKS_DOWN) EACH(j, BLOCKS_ACROSS) sums[i][j] = 0;

    // The short slice comes last, so that all start at whole lines of the cache. `left` counts the terms not yet fetched.
    int left = end_k - first_k;
    ADVANCE(first_k);
    #pragma unroll 1
    for (int next = 0; next < STAGES; next++, left -= DEPTH) {
        FETCH(room + next * STAGE, left);
        end_copies();
    }
    AWAIT_COPIES(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);

    __local uint4 *stage = room;
    READ(0);
    do {
        EACH(step, STEPS - 1) {
            READ(step + 1);
            MULTIPLY(step);
        }
        AWAIT_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        __local uint4 *spent = stage;
        stage = stage == room + (STAGES - 1) * STAGE ? room : stage + STAGE;
        READ(0);
        FETCH(spent, left);
        end_copies();
        MULTIPLY(STEPS - 1);
    } while ((left -= DEPTH) > -STAGES * DEPTH);
    AWAIT_COPIES(0);

    __local uint *strip = (__local uint *)room + warp * 16 * STRIP_PITCH;
    EACH(i, BLOCKS_DOWN) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(j, BLOCKS_ACROSS) store_block(strip + 16 * j, STRIP_PITCH, sums[i][j]);
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint n = 0; n < 16 * WARP_COLUMNS; n += WARP * AT_ONCE) {
            const uint place = n + item % WARP * AT_ONCE, y = place / WARP_COLUMNS, x = place % WARP_COLUMNS;
            const int row = first_row + top + 16 * i + y, column = first_column + side + x;
            if (row >= rows || column >= columns)
                continue;
            float numbers[8];
            EACH(e, AT_ONCE) {
                const uint bits = strip[y * STRIP_PITCH + x + e];
                numbers[e] = IS_INTEGER ? (float)as_int(bits) : as_float(bits);
#ifdef BIAS_TYPE
                numbers[e] += load_stored(bias, BIAS_TYPE, AT(bias, row, column + e));
#endif
            }
            if (C_ALIGNED)
                store_eight(c, c_at + row * c_down + column, numbers);
            else
                store_stored(c, C_TYPE, C_AT(C_LISTED, row, column), numbers[0]);
        }
    }
}
