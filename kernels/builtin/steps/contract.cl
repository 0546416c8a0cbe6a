// c[batch, row, column] = the sum over k of a[batch, row, k] * b[batch, k, column].
//
// Index maps place each index of a, and c's batches and rows. So this is a matrix product, a convolution, or
// either of its gradients. b is dense, and its rows are filled up to whole tiles. With -D INTEGERS the sums are
// integers.

// The tile of one work item, as in builder.py. The width is that of the vector type.
#define TILE_ROWS 4
#define TILE_COLUMNS 16
// Terms that are summed apart. In one running sum, those of a few distinct values would all round the same way.
#define BUNCH 64

#if defined(INTEGERS)
typedef int term;
typedef int16 terms;
#elif defined(DOUBLE)
typedef double term;
typedef double16 terms;
#else
typedef float term;
typedef float16 terms;
#endif

// The hint stops Intel's CPU compiler from taking the vectors apart to spread work items over its lanes.
__attribute__((vec_type_hint(terms)))
__kernel void contract(const int batches, const int rows, const int columns, const int depth,
                       __global const int *maps,
                       __global const real *a, const int a_batches, const int a_rows,
                       __global const int *a_terms,
                       __global const term *b, const int b_batches,
                       __global real *c, const int c_batches, const int c_rows, const int c_step)
{
    const int across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS, down = (rows + TILE_ROWS - 1) / TILE_ROWS;
    const int item = get_global_id(0);
    if (item >= batches * down * across)
        return;
    const int column = item % across * TILE_COLUMNS, row = item / across % down * TILE_ROWS;
    const int batch = item / across / down;

    // Rows past the end repeat the last one, and are not stored.
    int starts[TILE_ROWS];
    terms sums[TILE_ROWS];
    const int a_start = place_of(maps + a_batches, batch);
    for (int r = 0; r < TILE_ROWS; r++) {
        starts[r] = a_start + place_of(maps + a_rows, min(row + r, rows - 1));
        sums[r] = 0;
    }

    __global const term *b_tile = b + place_of(maps + b_batches, batch) + column;
    for (int first = 0; first < depth; first += BUNCH) {
        terms bunches[TILE_ROWS];
        #pragma unroll
        for (int r = 0; r < TILE_ROWS; r++)
            bunches[r] = 0;
        for (int k = first; k < min(first + BUNCH, depth); k++) {
            const terms b_row = vload16(k * across, b_tile);
            const int at = a_terms[k];
            #pragma unroll
            for (int r = 0; r < TILE_ROWS; r++)
                bunches[r] += (term)a[starts[r] + at] * b_row;
        }
        #pragma unroll
        for (int r = 0; r < TILE_ROWS; r++)
            sums[r] += bunches[r];
    }

    term tile[TILE_ROWS * TILE_COLUMNS];
    #pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        vstore16(sums[r], r, tile);
    const int c_start = place_of(maps + c_batches, batch) + column * c_step;
    for (int r = 0; r < min(TILE_ROWS, rows - row); r++) {
        __global real *c_row = c + c_start + place_of(maps + c_rows, row + r);
        for (int j = 0; j < min(TILE_COLUMNS, columns - column); j++)
            c_row[j * c_step] = tile[r * TILE_COLUMNS + j];
    }
}

__kernel void list_places(const int count, __global const int *maps, const int map, __global int *places)
{
    const int index = get_global_id(0);
    if (index < count)
        places[index] = place_of(maps + map, index);
}
