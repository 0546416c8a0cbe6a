// Adds up the partial products of each element of c, and its bias.
//
// `partials` has, for each of `terms` pairs of operands and for each matrix, `splits` dense matrices.

__kernel void product_finish(const int rows, const int columns, const int terms, const int splits, const int matrices,
                             __global const int *starts, const int has_bias, __global const float *partials,
                             RESULT)
{
    const int size = rows * columns, item = get_global_id(0);
    if (item >= matrices * size)
        return;
    const int matrix = item / size, place = item % size;
    if (matrices > 1) {
        const int4 start = vload4(matrix, starts);
        bias_at += start.s2, c_at += start.s3;
    }
    float sum = 0.0f;
    for (int term = 0; term < terms; term++) {
        __global const float *first = partials + (term * matrices + matrix) * splits * size + place;
        #pragma unroll 4
        for (int split = 0; split < splits; split++)
            sum += first[split * size];
    }
    STORE_RESULT(place / columns, place % columns, sum);
}
