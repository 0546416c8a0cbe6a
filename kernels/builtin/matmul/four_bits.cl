// c[ROWS, columns] = a[ROWS, depth] x weights of four bits, each of which is read once. a and c are dense.
// It follows product.h with a WIDTH of 8, real.h and nibbles.h.
//
// Tunables:
//   LANES          work items that share some columns, and take every LANES-th chunk of their terms: 1 on a CPU
//   TEAMS          such teams in a group
//   WORK_COLUMNS   columns that a team takes together
// With BY_COLUMN a word holds eight terms of a column, and else one term of eight columns. `pitch` counts the words
// from one of those lines to the next. A chunk has one scale and one zero point, whose type is -1 if there are none.
// Each serves NAME_GROUP terms, or with 0 a whole column. Such a scale multiplies the finished sum.

#define CHUNK 32  // As in four_bits.py.

#define SIDE(name) __global const uchar *restrict name, const int name##_down, const int name##_across
#define SIDE_AT(name, NAME, k, column) \
    load_any(name, NAME##_TYPE, (k) / max(NAME##_GROUP, 1) * name##_down + (column) * name##_across)
#define SCALE_AT(k, column) (SCALE_TYPE < 0 ? 1.0f : SIDE_AT(scales, SCALE, k, column))
#define ZERO_AT(k, column) (ZERO_TYPE < 0 ? 0.0f : SIDE_AT(zeros, ZERO, k, column))

static inline float load_any(__global const uchar *data, const int type, const int index)
{
    return type >= TYPE_S4 ? load_nibble(data, type, index) : load_real(data, type, index);
}

// A nibble among the low digits of one of these numbers counts in ones. So no slow conversion is needed.
#define BASES (float8)(0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f, 0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f)
#define NIBBLES (uint8)(0xF, 0xF0, 0xF00, 0xF000, 0xF, 0xF0, 0xF00, 0xF000)

// The eight weights of a word, less their zero points.
static inline float8 weights_in(uint word, const float8 zeros)
{
    if (B_TYPE == TYPE_F4_E2M1) {
        const uint8 codes = (uint8)word >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
        const uint8 size = select(((codes & 7) + 252) << 22, (codes & 1) * as_uint(0.5f), (codes & 6) == 0);
        return as_float8(size | (codes & 8) << 28) - zeros;
    }
    const int raised = B_TYPE == TYPE_S4 ? 8 : 0;
    word ^= raised * 0x11111111u;
    const uint8 halves = (uint8)((uint4)word, (uint4)(word >> 16));
    return as_float8((halves & NIBBLES) | as_uint8(BASES)) - (BASES + (zeros + raised));
}

#define IN_VECTOR (BY_COLUMN ? 1 : 8)  // Columns.
#define VECTORS (WORK_COLUMNS / IN_VECTOR)

__attribute__((vec_type_hint(float8))) __attribute__((reqd_work_group_size(LANES * TEAMS, 1, 1)))
__kernel void product_4bit(const int columns, const int depth, const int pitch, __global const uchar *restrict a,
                           __global const uint *restrict b, SIDE(scales), SIDE(zeros), __global uchar *c)
{
    __local float shares[ROWS][TEAMS * WORK_COLUMNS][LANES + 1];
    // Neighbouring work items read neighbouring words.
    const uint item = get_local_id(0);
    const int lane = BY_COLUMN ? item % LANES : item / TEAMS, team = BY_COLUMN ? item / LANES : item % TEAMS;
    const int first_column = get_group_id(0) * TEAMS * WORK_COLUMNS;

    // Columns past the end repeat the last ones, and are not stored.
    int own[VECTORS];
    EACH(v, VECTORS) own[v] = min(first_column + team * WORK_COLUMNS + v * IN_VECTOR, columns - IN_VECTOR);
    float8 sums[ROWS][VECTORS];
    EACH(r, ROWS) EACH(v, VECTORS) sums[r][v] = 0.0f;

    for (int first = lane * CHUNK; first < depth; first += LANES * CHUNK) {
        float terms[ROWS][CHUNK];
        EACH(r, ROWS) EACH(w, CHUNK / 8) vstore8(load_wide(a, A_TYPE, r * depth + first + 8 * w, true), w, terms[r]);
        EACH(v, VECTORS) {
            float8 chunk[ROWS];
            EACH(r, ROWS) chunk[r] = 0.0f;
#if BY_COLUMN
            uint words[CHUNK / 8];
            vstore4(*(__global const uint4 *)(b + own[v] * pitch + first / 8), 0, words);
            const float8 scale = SCALE_GROUP ? SCALE_AT(first, own[v]) : 1.0f, zero = ZERO_AT(first, own[v]);
            EACH(w, CHUNK / 8) EACH(r, ROWS) chunk[r] += vload8(w, terms[r]) * weights_in(words[w], zero);
#else
            float sides[2][8];
            EACH(j, 8) sides[0][j] = SCALE_AT(first, own[v] + j), sides[1][j] = ZERO_AT(first, own[v] + j);
            const float8 scale = SCALE_GROUP ? vload8(0, sides[0]) : 1.0f, zero = vload8(0, sides[1]);
            __global const uint *words = b + first * pitch + own[v] / 8;
            EACH(k, CHUNK) EACH(r, ROWS) chunk[r] += terms[r][k] * weights_in(words[k * pitch], zero);
#endif
            EACH(r, ROWS) sums[r][v] += scale * chunk[r];
        }
    }

    EACH(r, ROWS) EACH(v, VECTORS) {
#if BY_COLUMN
        shares[r][team * WORK_COLUMNS + v][lane] = dot(sums[r][v].lo + sums[r][v].hi, (float4)1.0f);
#else
        float numbers[8];
        vstore8(sums[r][v], 0, numbers);
        EACH(j, 8) shares[r][team * WORK_COLUMNS + 8 * v + j][lane] = numbers[j];
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (uint i = item; i < ROWS * TEAMS * WORK_COLUMNS; i += LANES * TEAMS) {
        const int row = i / (TEAMS * WORK_COLUMNS), column = i % (TEAMS * WORK_COLUMNS);
        float sum = 0.0f;
        for (int other = 0; other < LANES; other++)
            sum += shares[row][column][other];
        const int n = first_column + column;
        if (n < columns)
            store_stored(c, C_TYPE, row * columns + n, SCALE_GROUP ? sum : sum * SCALE_AT(0, n));
    }
}
