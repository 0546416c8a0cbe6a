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
    load_any(name, NAME##_TYPE, (uint)(k) / max(NAME##_GROUP, 1) * name##_down + (column) * name##_across)
#define SCALE_AT(k, column) (SCALE_TYPE < 0 ? 1.0f : SIDE_AT(scales, SCALE, k, column))
#define ZERO_AT(k, column) (ZERO_TYPE < 0 ? 0.0f : SIDE_AT(zeros, ZERO, k, column))

static inline float load_any(__global const uchar *data, const int type, const int index)
{
    return type >= TYPE_S4 ? load_nibble(data, type, index) : load_real(data, type, index);
}

// A nibble among the low digits of one of these numbers counts in ones. So no slow conversion is needed.
#define BASES (float8)(0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f, 0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f)
#define NIBBLES (uint8)(0xF, 0xF0, 0xF00, 0xF000, 0xF, 0xF0, 0xF00, 0xF000)

// The eight weights of a word, less their zero points. `nothing` is 0, which the compiler must not know: NVIDIA's GPUs
// mask and join in one instruction only if that has a single constant.
static inline float8 weights_in(uint word, const float8 zeros, const uint nothing)
{
    if (B_TYPE == TYPE_F4_E2M1) {
        const uint8 codes = (uint8)word >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
        const uint8 size = select(((codes & 7) + 252) << 22, (codes & 1) * as_uint(0.5f), (codes & 6) == 0);
        return as_float8(size | (codes & 8) << 28) - zeros;
    }
    const int raised = B_TYPE == TYPE_S4 ? 8 : 0;
    word ^= raised * 0x11111111u;
    const uint8 halves = (uint8)((uint4)word, (uint4)(word >> 16));
    return as_float8((halves & NIBBLES) | (as_uint8(BASES) + nothing)) - (BASES + (zeros + raised));
}

#define IN_VECTOR (BY_COLUMN ? 1 : 8)  // Columns.
#define VECTORS (WORK_COLUMNS / IN_VECTOR)
#define WORDS (CHUNK * IN_VECTOR / 8)  // Of a vector, in a chunk.

// A CPU keeps the eight terms of a word apart until the end, and a GPU has no registers to spare for that.
#if BY_COLUMN && LANES > 1
typedef float partial;
#define ADD_WORD(sum, t, w) \
    sum = sum + t.s0 * w.s0 + t.s1 * w.s1 + t.s2 * w.s2 + t.s3 * w.s3 + t.s4 * w.s4 + t.s5 * w.s5 + t.s6 * w.s6 + t.s7 * w.s7
#define TOTAL(sum) (sum)
#else
typedef float8 partial;
#define ADD_WORD(sum, t, w) sum += t * w
#define TOTAL(sum) dot((sum).lo + (sum).hi, (float4)1.0f)
#endif

#if BY_COLUMN
#define FETCH(first) EACH(v, VECTORS) vstore4(*(__global const uint4 *)(b + own[v] * pitch + (first) / 8), 0, next[v])
#else
#define FETCH(first) EACH(v, VECTORS) EACH(k, CHUNK) next[v][k] = b[((first) + k) * pitch + own[v] / 8]
#endif

// The lanes' shares are added up in two rounds: first those that lie ADDERS apart.
#define ADDERS (LANES >= 16 ? LANES / 8 : 1)
#define RESULTS (ROWS * TEAMS * WORK_COLUMNS)

__attribute__((vec_type_hint(float8))) __attribute__((reqd_work_group_size(LANES * TEAMS, 1, 1)))
__kernel void product_4bit(const int columns, const int depth, const int pitch, __global const uchar *restrict a,
                           __global const uint *restrict b, SIDE(scales), SIDE(zeros), __global uchar *c)
{
    __local float shares[RESULTS][LANES + 1];
    // Neighbouring work items read neighbouring words.
    const uint item = get_local_id(0), nothing = pitch < 0;
    const int lane = BY_COLUMN ? item % LANES : item / TEAMS, team = BY_COLUMN ? item / LANES : item % TEAMS;
    const int first_column = get_group_id(0) * TEAMS * WORK_COLUMNS;

    // Columns past the end repeat the last ones, and are not stored.
    int own[VECTORS];
    EACH(v, VECTORS) own[v] = min(first_column + team * WORK_COLUMNS + v * IN_VECTOR, columns - IN_VECTOR);
    partial sums[ROWS][VECTORS];
    EACH(r, ROWS) EACH(v, VECTORS) sums[r][v] = 0.0f;

    // The next chunk's weights are on their way from memory while this one's are multiplied.
    uint words[VECTORS][WORDS], next[VECTORS][WORDS];
    if (lane * CHUNK < depth)
        FETCH(lane * CHUNK);
    for (int first = lane * CHUNK; first < depth; first += LANES * CHUNK) {
        EACH(v, VECTORS) EACH(w, WORDS) words[v][w] = next[v][w];
        if (first + LANES * CHUNK < depth)
            FETCH(first + LANES * CHUNK);
        partial scale[VECTORS], zero[VECTORS], chunk[ROWS][VECTORS];
        EACH(v, VECTORS) {
#if BY_COLUMN
            scale[v] = SCALE_GROUP ? SCALE_AT(first, own[v]) : 1.0f, zero[v] = ZERO_AT(first, own[v]);
#else
            float sides[2][8];
            EACH(j, 8) sides[0][j] = SCALE_AT(first, own[v] + j), sides[1][j] = ZERO_AT(first, own[v] + j);
            scale[v] = SCALE_GROUP ? vload8(0, sides[0]) : 1.0f, zero[v] = vload8(0, sides[1]);
#endif
            EACH(r, ROWS) chunk[r][v] = 0.0f;
        }
        EACH(w, CHUNK / 8) {
            float terms[ROWS][8];
            EACH(r, ROWS) vstore8(load_wide(a, A_TYPE, r * depth + first + 8 * w, true), 0, terms[r]);
            EACH(v, VECTORS) EACH(r, ROWS) {
#if BY_COLUMN
                const float8 eight = vload8(0, terms[r]), weights = weights_in(words[v][w], zero[v], nothing);
                ADD_WORD(chunk[r][v], eight, weights);
#else
                EACH(k, 8) chunk[r][v] += terms[r][k] * weights_in(words[v][8 * w + k], zero[v], nothing);
#endif
            }
        }
        EACH(r, ROWS) EACH(v, VECTORS) sums[r][v] += scale[v] * chunk[r][v];
    }

    EACH(r, ROWS) EACH(v, VECTORS) {
        const int result = (r * TEAMS + team) * WORK_COLUMNS + v * IN_VECTOR;
#if BY_COLUMN
        shares[result][lane] = TOTAL(sums[r][v]);
#else
        float numbers[8];
        vstore8(sums[r][v], 0, numbers);
        EACH(j, 8) shares[result + j][lane] = numbers[j];
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (uint i = item; i < RESULTS * ADDERS; i += LANES * TEAMS) {
        float sum = 0.0f;
        EACH(other, LANES / ADDERS) sum += shares[i % RESULTS][other * ADDERS + i / RESULTS];
        shares[i % RESULTS][i / RESULTS] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (uint i = item; i < RESULTS; i += LANES * TEAMS) {
        const int row = i / (TEAMS * WORK_COLUMNS), n = first_column + i % (TEAMS * WORK_COLUMNS);
        float sum = 0.0f;
        EACH(adder, ADDERS) sum += shares[i][adder];
        if (n < columns)
            store_stored(c, C_TYPE, row * columns + n, SCALE_GROUP ? sum : sum * SCALE_AT(0, n));
    }
}
