// One element of dst for each work item. Types are arguments, so one program serves every problem.

#include "matmul.h"

__kernel void matmul_general(ARGUMENTS, const int src_type, const int wei_type, const int bias_type,
                             const int dst_type)
{
    if (get_global_id(0) >= (size_t)M * N)
        return;
    LOCATE_MATRICES;
    const int row = (int)get_global_id(0) / N, column = (int)get_global_id(0) % N;
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += load_stored(src, src_type, AT(src, row, k)) * load_stored(wei, wei_type, AT(wei, k, column));
    if (has_bias)
        sum += load_stored(bias, bias_type, AT(bias, row, column));
    store_stored(dst, dst_type, AT(dst, row, column), sum);
}
