// A product with few rows, as a weighted sum of b's rows, which must be contiguous and at least WIDTH long.
//
// Tunables:
//   WIDTH          adjacent columns that a work item reads at once
//   WORK_VECTORS   such vectors for each work item
//   LANES          work items side by side: 1 on a CPU
//   TEAMS          such teams in a group, which take b's rows in turn
// WORK_ROWS rows of a are taken together. A_TYPE and B_TYPE are the types, and ALIGNED says that every vector is.

#define VECTORS (LANES * WORK_VECTORS)
#define TILE_COLUMNS (VECTORS * WIDTH)

__attribute__((vec_type_hint(wide))) __attribute__((reqd_work_group_size(LANES * TEAMS, 1, 1)))
__kernel void product_rows(ARGUMENTS)
{
    __local wide shares[TEAMS][WORK_ROWS][VECTORS];
    LOCATE(WORK_ROWS, TILE_COLUMNS);
    const uint item = get_local_id(0), lane = item % LANES, team = item / LANES;

    // Rows past the end repeat the last one. A vector that would cross the end moves back, to end there.
    int a_rows[WORK_ROWS], b_places[WORK_VECTORS];
    wide sums[WORK_ROWS][WORK_VECTORS];
    EACH(r, WORK_ROWS) a_rows[r] = a_at + min(first_row + r, rows - 1) * a_outer;
    EACH(v, WORK_VECTORS) b_places[v] = b_at + min(first_column + (int)(lane + v * LANES) * WIDTH, columns - WIDTH);
    EACH(r, WORK_ROWS) EACH(v, WORK_VECTORS) sums[r][v] = 0.0f;

    #pragma unroll UNROLL
    for (int k = first_k + team; k < end_k; k += TEAMS) {
        wide from_b[WORK_VECTORS];
        EACH(v, WORK_VECTORS) from_b[v] = load_wide(b, B_TYPE, b_places[v] + k * b_inner, ALIGNED);
        EACH(r, WORK_ROWS) {
            const float from_a = load_stored(a, A_TYPE, a_rows[r] + k * a_inner);
            EACH(v, WORK_VECTORS) sums[r][v] += from_a * from_b[v];
        }
    }

    EACH(r, WORK_ROWS) EACH(v, WORK_VECTORS) shares[team][r][lane + v * LANES] = sums[r][v];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 1
    for (uint i = item; i < WORK_ROWS * TILE_COLUMNS; i += LANES * TEAMS) {
        const int row = first_row + i / TILE_COLUMNS, column = first_column + i % TILE_COLUMNS;
        if (row < rows && column < columns) {
            const int moved = max(0, column - column % WIDTH + WIDTH - columns);
            float sum = 0.0f;
            for (int other = 0; other < TEAMS; other++)
                sum += ((__local float *)shares[other])[i + moved];
            STORE_RESULT(row, column, sum);
        }
    }
}
