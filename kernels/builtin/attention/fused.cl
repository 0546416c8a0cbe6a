// Attention in one launch. A group takes some queries of one head through the keys, a tile at a time. It keeps each
// row's largest score so far, and scales the row's sums down whenever that rises. It follows product.h.
//
// Tunables:
//   WIDTH       adjacent keys, or columns of dst, that a work item takes at once
//   LANES       work items that share a row; a tile has LANES * WIDTH keys
//   TEAMS       such teams in a group
//   WORK_ROWS   queries that a team takes together, so that it reads a key or a value once for them
// DEPTH and VALUE_DEPTH are the lengths of a query and of a value. Each tensor has its NAME_TYPE.

#define ROWS (TEAMS * WORK_ROWS)
#define KEYS (LANES * WIDTH)
#define VECTORS CEIL_DIV(VALUE_DEPTH, KEYS)  // Of one row of dst, for each work item.

#define TENSOR(qualifier, name) \
    __global qualifier uchar *restrict name, const int name##_batch, const int name##_head, const int name##_down, \
    const int name##_across
#define START(name, head) (batch * name##_batch + (head) * name##_head)

__constant int STEPS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Elements that lie `step` apart, of which `left` exist. The others are 0.
static inline wide load_some(__global const uchar *data, const int type, const int index, const int step, const int left)
{
    if (step == 1 && left >= WIDTH)
        return load_wide(data, type, index, false);
    float numbers[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        numbers[i] = i < left ? load_stored(data, type, index + i * step) : 0.0f;
    return WIDE(vload)(0, numbers);
}

static inline float largest_in(const wide vector)
{
    float numbers[WIDTH], largest = -FLT_MAX;
    WIDE(vstore)(vector, 0, numbers);
    EACH(i, WIDTH) largest = fmax(largest, numbers[i]);
    return largest;
}

static inline float total_of(const wide vector)
{
    float numbers[WIDTH], total = 0.0f;
    WIDE(vstore)(vector, 0, numbers);
    EACH(i, WIDTH) total += numbers[i];
    return total;
}

// Query q sees key k if k <= q + diagonal. `sharing` heads of the query use one head of the keys.
__attribute__((vec_type_hint(wide))) __attribute__((reqd_work_group_size(LANES * TEAMS, 1, 1)))
__kernel void attention(const int heads, const int sharing, const int queries, const int keys, const int diagonal,
                        const float scale, const int has_mask, const int mask_type, TENSOR(const, query),
                        TENSOR(const, key), TENSOR(const, value), TENSOR(const, mask), TENSOR(, dst))
{
    __local float scaled[ROWS][DEPTH], weights[ROWS][KEYS], shares[ROWS][LANES];
    // A warm-up's sizes of 0 get no early return, since PoCL miscompiles what follows a barrier that can be skipped.
    const uint tiles = max(1, CEIL_DIV(queries, ROWS)), matrix = (uint)get_group_id(0) / tiles;
    const int batch = matrix / max(1, heads), head = matrix % max(1, heads), shared_head = head / max(1, sharing);
    const int first_query = (uint)get_group_id(0) % tiles * ROWS;
    const int item = get_local_id(0), lane = item % LANES, first_row = item / LANES * WORK_ROWS;

    for (int i = item; i < ROWS * DEPTH; i += LANES * TEAMS) {
        const int q = first_query + i / DEPTH, at = START(query, head) + q * query_down + i % DEPTH * query_across;
        scaled[i / DEPTH][i % DEPTH] = q < queries ? scale * load_stored(query, QUERY_TYPE, at) : 0.0f;
    }
    float peaks[WORK_ROWS];
    wide totals[WORK_ROWS], sums[WORK_ROWS][VECTORS];
    EACH(r, WORK_ROWS) {
        peaks[r] = -FLT_MAX;  // It is finite, so that a row that is all masked so far has weights of 0.
        totals[r] = 0.0f;
        EACH(v, VECTORS) sums[r][v] = 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // There is always a first tile, so that no barrier can be skipped.
    const int end = min(keys, first_query + ROWS + diagonal);
    int first_key = 0;
    do {
        const int own = first_key + lane * WIDTH;
        wide scores[WORK_ROWS];
        EACH(r, WORK_ROWS) scores[r] = 0.0f;
        for (int d = 0; d < DEPTH; d++) {
            const int at = START(key, shared_head) + d * key_down + own * key_across;
            const wide from_key = load_some(key, KEY_TYPE, at, key_across, keys - own);
            EACH(r, WORK_ROWS) scores[r] += scaled[first_row + r][d] * from_key;
        }
        EACH(r, WORK_ROWS) {
            const int q = first_query + first_row + r, at = START(mask, head) + q * mask_down + own * mask_across;
            if (has_mask && q < queries)
                scores[r] += load_some(mask, mask_type, at, mask_across, keys - own);
            const WIDE(int) k = own + WIDE(vload)(0, STEPS);
            scores[r] = select(scores[r], (wide)(-INFINITY), k > min(keys - 1, q + diagonal));
            shares[first_row + r][lane] = largest_in(scores[r]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH(r, WORK_ROWS) {
            float peak = peaks[r];
            EACH(other, LANES) peak = fmax(peak, shares[first_row + r][other]);
            const float fading = exp(peaks[r] - peak);
            const wide powers = exp(scores[r] - peak);
            WIDE(vstore)(powers, lane, weights[first_row + r]);
            totals[r] = totals[r] * fading + powers;
            EACH(v, VECTORS) sums[r][v] *= fading;
            peaks[r] = peak;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH(v, VECTORS) {
            const int column = v * KEYS + lane * WIDTH, at = START(value, shared_head) + column * value_across;
            for (int k = first_key; k < min(first_key + KEYS, end) && column < VALUE_DEPTH; k++) {
                const int left = VALUE_DEPTH - column;
                const wide from_value = load_some(value, VALUE_TYPE, at + k * value_down, value_across, left);
                EACH(r, WORK_ROWS) sums[r][v] += weights[first_row + r][k - first_key] * from_value;
            }
        }
    } while ((first_key += KEYS) < end);

    EACH(r, WORK_ROWS) shares[first_row + r][lane] = total_of(totals[r]);
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(r, WORK_ROWS) {
        const int q = first_query + first_row + r;
        float total = 0.0f, numbers[VECTORS * WIDTH];
        EACH(other, LANES) total += shares[first_row + r][other];
        EACH(v, VECTORS) WIDE(vstore)(sums[r][v] / fmax(total, 1.0f), v, numbers);
        for (int i = 0; i < VECTORS * WIDTH; i++) {
            const int column = i / WIDTH * KEYS + lane * WIDTH + i % WIDTH;
            if (q < queries && column < VALUE_DEPTH)
                store_stored(dst, DST_TYPE, START(dst, head) + q * dst_down + column * dst_across, numbers[i]);
        }
    }
}
