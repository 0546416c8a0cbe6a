// A work item sums COLUMNS adjacent results of one row.
#include "codec.h"

__kernel void strided_matmul(
    const int N, const int K, __global const int *batch_offsets,
    __global const uchar *src, const int src_m, const int src_k,
    __global const uchar *wei, const int wei_k, const int wei_n,
    const int has_bias, __global const uchar *bias, const int bias_type, const int bias_m, const int bias_n,
    __global float *dst, const int dst_m, const int dst_n)
{
    const int first = COLUMNS * get_global_id(0), m = get_global_id(1);
    const int4 start = vload4(get_global_id(2), batch_offsets);
    for (int n = first; n < min(first + COLUMNS, N); n++) {
        float sum = FIRST_SUM;
        for (int k = 0; k < K; k++)
            sum += load_stored(src, SRC_TYPE, start.x + m * src_m + k * src_k)
                 * load_stored(wei, WEI_TYPE, start.y + k * wei_k + n * wei_n);
        if (has_bias)
            sum += load_stored(bias, bias_type, start.z + m * bias_m + n * bias_n);
        dst[start.w + m * dst_m + n * dst_n] = sum;
    }
}
