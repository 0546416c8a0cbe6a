// A product with few rows, as dot products along b's columns, which are best contiguous. A second pair of operands,
// of the same types, adds its terms: an LSTM has its recurrent part there.
//
// Tunables:
//   WIDTH          adjacent terms that a work item reads at once
//   LANES          work items that share a column: 1 on a CPU
//   TEAMS          such teams in a group
//   WORK_COLUMNS   columns that a team takes together, so that it reads a once for them
// WORK_ROWS rows are taken together too. A_TYPE and B_TYPE are the types, and ALIGNED says that every vector is.

#define SUMS (WORK_ROWS * WORK_COLUMNS)

static inline float total(const wide vector)
{
#if WIDTH == 16
    const float8 eight = vector.lo + vector.hi;
#elif WIDTH == 8
    const float8 eight = vector;
#endif
#if WIDTH == 4
    const float4 four = vector;
#else
    const float4 four = eight.lo + eight.hi;
#endif
    return (four.s0 + four.s1) + (four.s2 + four.s3);
}

// Adds this lane's share of the terms from first_k up to end_k. Rows and columns past the end repeat the last one.
// The last few terms are read singly, since what follows them may be NaN.
static inline void add_terms(float *sums, OPERAND(a), OPERAND(b), const int2 first, const int2 last,
                             const int first_k, const int end_k)
{
    int a_rows[WORK_ROWS], b_places[WORK_COLUMNS];
    EACH(r, WORK_ROWS) a_rows[r] = a_at + min(first.x + r, last.x) * a_outer;
    EACH(j, WORK_COLUMNS) b_places[j] = b_at + min(first.y + j, last.y) * b_outer;
    const int lane = (uint)get_local_id(0) % LANES;
    const int end_of_vectors = a_inner == 1 && b_inner == 1 ? end_k - (end_k - first_k) % WIDTH : first_k;

    wide partial[SUMS];
    EACH(i, SUMS) partial[i] = 0.0f;
    #pragma unroll UNROLL
    for (int k = first_k + lane * WIDTH; k < end_of_vectors; k += LANES * WIDTH) {
        wide from_b[WORK_COLUMNS];
        EACH(j, WORK_COLUMNS) from_b[j] = load_wide(b, b_type, b_places[j] + k, ALIGNED);
        EACH(r, WORK_ROWS) {
            const wide from_a = load_wide(a, a_type, a_rows[r] + k, ALIGNED);
            EACH(j, WORK_COLUMNS) {
                // A GPU's vector is WIDTH registers, which a single sum saves.
                if (LANES > 1)
                    sums[r * WORK_COLUMNS + j] += total(from_a * from_b[j]);
                else
                    partial[r * WORK_COLUMNS + j] += from_a * from_b[j];
            }
        }
    }
    if (LANES == 1)
        EACH(i, SUMS) sums[i] += total(partial[i]);

    #pragma unroll 1
    for (int k = end_of_vectors + lane; k < end_k; k += LANES)
        EACH(r, WORK_ROWS) EACH(j, WORK_COLUMNS) sums[r * WORK_COLUMNS + j] +=
            load_stored(a, a_type, a_rows[r] + k * a_inner) * load_stored(b, b_type, b_places[j] + k * b_inner);
}

__attribute__((vec_type_hint(wide))) __attribute__((reqd_work_group_size(LANES * TEAMS, 1, 1)))
__kernel void product_dots(ARGUMENTS, const int second_depth, OPERAND(second_a), OPERAND(second_b))
{
    __local float shares[TEAMS * SUMS][LANES + 1];
    LOCATE(WORK_ROWS, TEAMS * WORK_COLUMNS);
    const uint item = get_local_id(0), team = item / LANES;
    const int2 first = (int2)(first_row, first_column + team * WORK_COLUMNS), last = (int2)(rows - 1, columns - 1);

    float sums[SUMS];
    EACH(i, SUMS) sums[i] = 0.0f;
    add_terms(sums, a, A_TYPE, a_at, a_outer, a_inner, b, B_TYPE, b_at, b_outer, b_inner, first, last, first_k, end_k);
    if (first_k == 0 && second_depth > 0)
        add_terms(sums, second_a, A_TYPE, second_a_at, second_a_outer, second_a_inner,
                  second_b, B_TYPE, second_b_at, second_b_outer, second_b_inner, first, last, 0, second_depth);

    EACH(i, SUMS) shares[team * SUMS + i][item % LANES] = sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (uint i = item; i < TEAMS * SUMS; i += LANES * TEAMS) {
        const int row = first_row + i % SUMS / WORK_COLUMNS;
        const int column = first_column + i / SUMS * WORK_COLUMNS + i % WORK_COLUMNS;
        float sum = 0.0f;
        for (int lane = 0; lane < LANES; lane++)
            sum += shares[i][lane];
        if (row < rows && column < columns)
            STORE_RESULT(row, column, sum);
    }
}
