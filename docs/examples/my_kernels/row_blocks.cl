// dst[M, N] = src[M, K] x wei[K, N], dense and in f32. A work item sums ROWS rows of 16 adjacent columns.

__kernel void row_blocks(__global const float *src, __global const float *wei, __global float *dst,
                         const int M, const int N, const int K)
{
    const int column = 16 * get_global_id(0), first = ROWS * get_global_id(1);
    if (column >= N)
        return;
    float16 sums[ROWS];
    for (int r = 0; r < ROWS; r++)
        sums[r] = 0.0f;
    for (int k = 0; k < K; k++) {
        const float16 weights = vload16(0, wei + k * N + column);
        #pragma unroll
        for (int r = 0; r < ROWS; r++)
            sums[r] += src[min(first + r, M - 1) * K + k] * weights;
    }
    for (int r = 0; r < ROWS && first + r < M; r++)
        vstore16(sums[r], 0, dst + (first + r) * N + column);
}
