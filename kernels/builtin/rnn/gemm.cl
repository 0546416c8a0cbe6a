// C[rows, columns] (+)= A[rows, depth] x B[depth, columns], on blocks inside larger tensors.
//
// A has any strides, so it may be a transpose. The rows of B and C are contiguous.
// With -D INT8, A is u8 less its zero point, B is s8, and the s32 sums are exact.

// The tile of one work item, as in gemm.py. The width is that of the vector types below.
#define TILE_ROWS 4
#define TILE_COLUMNS 16

#ifdef INT8
typedef uchar a_type;
typedef char b_type;
typedef int sum_type;
typedef int16 sum_vector;
#define to_sum_vector convert_int16
#else
typedef float a_type;
typedef float b_type;
typedef float sum_type;
typedef float16 sum_vector;
#define to_sum_vector convert_float16
#endif

// The hint stops Intel's CPU compiler from taking the vectors apart to spread work items over its lanes.
__attribute__((vec_type_hint(sum_vector)))
__kernel void gemm(const int rows, const int columns, const int depth,
                   __global const a_type *a, const int a_at, const int a_row_stride, const int a_depth_stride,
                   __global const b_type *b, const int b_at, const int b_pitch,
                   __global sum_type *c, const int c_at, const int c_pitch,
                   const int a_zero, const int accumulate)
{
    const int item = get_global_id(0);
    const int tiles_across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    if (item >= tiles_across * ((rows + TILE_ROWS - 1) / TILE_ROWS))
        return;
    const int row = item / tiles_across * TILE_ROWS;
    const int column = item % tiles_across * TILE_COLUMNS;
    const int height = min(TILE_ROWS, rows - row);
    const int width = min(TILE_COLUMNS, columns - column);

    // Rows past the end repeat the last one, and are not stored.
    int a_rows[TILE_ROWS];
    sum_vector sums[TILE_ROWS];
    for (int r = 0; r < TILE_ROWS; r++) {
        a_rows[r] = a_at + min(row + r, rows - 1) * a_row_stride;
        sums[r] = 0;
    }

    for (int k = 0; k < depth; k++) {
        __global const b_type *b_row = b + b_at + k * b_pitch + column;
        sum_vector b_values;
        if (width == TILE_COLUMNS) {
            b_values = to_sum_vector(vload16(0, b_row));
        } else {
            sum_type tail[TILE_COLUMNS];
            for (int j = 0; j < TILE_COLUMNS; j++)
                tail[j] = j < width ? b_row[j] : 0;
            b_values = vload16(0, tail);
        }
        #pragma unroll
        for (int r = 0; r < TILE_ROWS; r++)
            sums[r] += (sum_type)(a[a_rows[r] + k * a_depth_stride] - a_zero) * b_values;
    }

    sum_type tile[TILE_ROWS * TILE_COLUMNS];
    #pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        vstore16(sums[r], r, tile);
    for (int r = 0; r < height; r++) {
        __global sum_type *c_row = c + c_at + (row + r) * c_pitch + column;
        for (int j = 0; j < width; j++)
            c_row[j] = tile[r * TILE_COLUMNS + j] + (accumulate ? c_row[j] : 0);
    }
}
