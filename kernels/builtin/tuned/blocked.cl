// For GPUs. A group computes a tile of c from slices of a and b in local memory, and each of its work items keeps a
// block of sums in registers. The next slice is on its way from memory while the last one is multiplied.
//
// Tunables:
//   TILE_ROWS, TILE_COLUMNS   a group's share of c
//   WORK_ROWS, WORK_COLUMNS   a work item's share, in quads of 4 x 4 that lie evenly over the tile
//   DEPTH                     terms in a slice
//   ORDER                     of the multiply-adds, which sways how registers are dealt out: 0 is row by row,
//                             1 to and fro along the rows, and 2 to and fro along the columns
// For X in A, B and C, X_TYPE is the type, and X_ALIGNED says that quads along the contiguous axis are whole and
// aligned. That axis is the depth with A_DEEP or B_DEEP, and else the outer one. B_LISTED and C_LISTED
// stand for the arguments of those names; a listed b is f32.

#define ITEMS_DOWN (TILE_ROWS / WORK_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / WORK_COLUMNS)
#define ITEMS (ITEMS_DOWN * ITEMS_ACROSS)
// 32 neighbours cover 4 x 8 quads, so that each of their reads from local memory takes one pass.
#define LANES_ACROSS 8

// The quads of a slice that one work item carries.
#define SHARE(size) CEIL_DIV(size * DEPTH / 4, ITEMS)
#define A_SHARE SHARE(TILE_ROWS)
#define B_SHARE SHARE(TILE_COLUMNS)
// Quads in a line of a slice. The extra one keeps the transposing stores off one memory bank.
#define A_PITCH (TILE_ROWS / 4 + A_DEEP)
#define B_PITCH (TILE_COLUMNS / 4 + B_DEEP)

// Where in its slice a work item's i-th quad starts, as (outer, k). Spare work items fetch another's again.
static inline int2 place_of(const int i, const int size, const bool deep)
{
    const uint n = ((uint)get_local_id(0) + i * ITEMS) % (size * DEPTH / 4);
    return deep ? (int2)(n / (DEPTH / 4), n % (DEPTH / 4) * 4) : (int2)(n % (size / 4) * 4, n / (size / 4));
}

// A quad's bits, which only `decoded` touches, so that nothing waits for them early.
// Terms from `terms` on are zero. Past the matrix's `extent` its edge is repeated, for sums that nobody stores.
static inline uint4 fetch(OPERAND(x), const bool deep, const bool aligned, const int2 place, const int first,
                          const int extent, const int terms)
{
    const int outer = first + place.x, k = place.y;
    __global const uint *words = (__global const uint *)x + x_at;
    __global const ushort *halves = (__global const ushort *)x + x_at;
    if (aligned) {
        const int index = deep ? min(outer, extent - 1) * x_outer + k : min(outer, extent - 4) + k * x_inner;
        if (k >= terms)
            return 0;
        return x_type == TYPE_F32 ? *(__global const uint4 *)(words + index)
                                  : (uint4)(*(__global const uint2 *)(halves + index), 0, 0);
    }
    uint four[4];
    EACH(j, 4) {
        const int index = min(outer + j * !deep, extent - 1) * x_outer + (k + j * deep) * x_inner;
        four[j] = k + j * deep >= terms ? 0 : x_type == TYPE_F32 ? words[index] : halves[index];
    }
    return (uint4)(four[0], four[1], four[2], four[3]);
}

static inline uint4 gather(__global const uchar *restrict b, const int b_at, LIST(b_terms), LIST(b_columns),
                           const int2 place, const int first, const int extent, const int terms)
{
    uint four[4];
    EACH(j, 4) {
        const int column = max(0, min(first + place.x + j * !B_DEEP, extent - 1)), k = place.y + j * B_DEEP;
        const int start = b_at + b_columns[column];
        four[j] = k < terms ? ((__global const uint *)b)[start + b_terms[k]] : 0;
    }
    return (uint4)(four[0], four[1], four[2], four[3]);
}

static inline float4 decoded(const uint4 bits, const int type, const bool aligned)
{
    return type == TYPE_F32 ? as_float4(bits) : widened(aligned ? as_ushort4(bits.lo) : convert_ushort4(bits), type);
}

static inline void stage(__local float4 *slice, const int pitch, const bool deep, const int2 place, const float4 four)
{
    if (deep) {
        __local float *first = (__local float *)(slice + place.y * pitch) + place.x;
        first[0] = four.s0, first[4 * pitch] = four.s1, first[8 * pitch] = four.s2, first[12 * pitch] = four.s3;
    } else {
        slice[place.y * pitch + (uint)place.x / 4] = four;
    }
}

#define ADVANCE(terms) a_at += (terms) * a_inner, b_at += !B_LISTED * (terms) * b_inner, b_terms += B_LISTED * (terms)
#define FETCH(terms)                                                                                                 \
    EACH(i, A_SHARE) a_next[i] = fetch(a, A_TYPE, a_at, a_outer, a_inner, A_DEEP, A_ALIGNED,                         \
                                       place_of(i, TILE_ROWS, A_DEEP), first_row, rows, terms);                      \
    EACH(i, B_SHARE) {                                                                                               \
        const int2 place = place_of(i, TILE_COLUMNS, B_DEEP);                                                        \
        b_next[i] = B_LISTED                                                                                         \
            ? gather(b, b_at, b_terms, b_columns, place, first_column, columns, terms)                               \
            : fetch(b, B_TYPE, b_at, b_outer, b_inner, B_DEEP, B_ALIGNED, place, first_column, columns, terms);      \
    }                                                                                                                \
    ADVANCE(terms)

#define IS_OWN(i, size) (size * DEPTH / 4 % ITEMS == 0 || get_local_id(0) + i * ITEMS < size * DEPTH / 4)
#define STAGE                                                                                                         \
    EACH(i, A_SHARE) if (IS_OWN(i, TILE_ROWS))                                                                        \
        stage(a_slices[side], A_PITCH, A_DEEP, place_of(i, TILE_ROWS, A_DEEP), decoded(a_next[i], A_TYPE, A_ALIGNED)); \
    EACH(i, B_SHARE) if (IS_OWN(i, TILE_COLUMNS))                                                                     \
        stage(b_slices[side], B_PITCH, B_DEEP, place_of(i, TILE_COLUMNS, B_DEEP), decoded(b_next[i], B_TYPE, B_ALIGNED))

// Term k's factors go to one of two sets of registers, while the other set is multiplied.
#define READ(k)                                                                                          \
    EACH(i, WORK_ROWS / 4) a_quads[(k) % 2][i] = a_slices[side][(k) * A_PITCH + y + i * ITEMS_DOWN];     \
    EACH(j, WORK_COLUMNS / 4) b_quads[(k) % 2][j] = b_slices[side][(k) * B_PITCH + x + j * ITEMS_ACROSS]

static inline float element(const float4 four, const int i)
{
    return i == 0 ? four.s0 : i == 1 ? four.s1 : i == 2 ? four.s2 : four.s3;
}

#define ADD_TERM(k, r, j) \
    sums[r][j] += element(a_quads[(k) % 2][(r) / 4], (r) % 4) * element(b_quads[(k) % 2][(j) / 4], (j) % 4)
#define TURNED(line, i, count) (ORDER > 0 && (line) % 2 ? (count) - 1 - (i) : (i))
#if ORDER == 2
#define MULTIPLY(k) EACH(j, WORK_COLUMNS) EACH(r, WORK_ROWS) ADD_TERM(k, TURNED(j, r, WORK_ROWS), j)
#else
#define MULTIPLY(k) EACH(r, WORK_ROWS) EACH(j, WORK_COLUMNS) ADD_TERM(k, r, TURNED(r, j, WORK_COLUMNS))
#endif

__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
__kernel void product_blocked(ARGUMENTS)
{
    __local float4 a_slices[2][DEPTH * A_PITCH], b_slices[2][DEPTH * B_PITCH];
    LOCATE(TILE_ROWS, TILE_COLUMNS);
    const uint item = get_local_id(0);
    const uint x = item % LANES_ACROSS + item / (LANES_ACROSS * ITEMS_DOWN) * LANES_ACROSS;
    const uint y = item / LANES_ACROSS % ITEMS_DOWN;

    uint4 a_next[A_SHARE], b_next[B_SHARE];
    float4 a_quads[2][WORK_ROWS / 4], b_quads[2][WORK_COLUMNS / 4];
    float sums[WORK_ROWS][WORK_COLUMNS];
    EACH(r, WORK_ROWS) EACH(j, WORK_COLUMNS) sums[r][j] = 0.0f;

    // The short slice comes first, so that the loop tests no bound. Each fetch stands ahead of a barrier, since
    // NVIDIA's compiler would otherwise move it down to its first use.
    int left = (end_k - first_k - 1) / DEPTH, side = 0;
    ADVANCE(first_k);
    FETCH(end_k - first_k - left * DEPTH);
    STAGE;
    if (left > 0) {
        FETCH(DEPTH);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    READ(0);
    for (; left >= 0; left--) {  // As a do-while it is 10% slower on an H100.
        EACH(k, DEPTH - 1) {
            READ(k + 1);
            MULTIPLY(k);
        }
        side ^= 1;
        STAGE;
        if (left > 1) {
            FETCH(DEPTH);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        READ(0);
        MULTIPLY(DEPTH - 1);
    }

    EACH(r, WORK_ROWS) EACH(j, WORK_COLUMNS / 4) {
        const int row = first_row + 4 * (y + r / 4 * ITEMS_DOWN) + r % 4;
        const int column = first_column + 4 * (x + j * ITEMS_ACROSS);
        if (row < rows && column < columns) {
            float four[4];
            EACH(i, 4) {
                four[i] = sums[r][4 * j + i];
#ifdef BIAS_TYPE
                four[i] += load_stored(bias, BIAS_TYPE, AT(bias, row, min(column + i, columns - 1)));
#endif
            }
            const float4 whole = (float4)(four[0], four[1], four[2], four[3]);
            if (C_ALIGNED && C_TYPE == TYPE_F32)
                *(__global float4 *)((__global float *)c + c_at + row * c_down + column) = whole;
            else if (C_ALIGNED && C_TYPE == TYPE_F16)
                vstorea_half4_rte(whole, 0, (__global half *)c + c_at + row * c_down + column);
            else
                EACH(i, 4) if (column + i < columns)
                    store_stored(c, C_TYPE, C_AT(C_LISTED, row, column + i), four[i]);
        }
    }
}
