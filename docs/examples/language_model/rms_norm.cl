#include "common.h"

// A work-group for each row. x is a view, and y is dense.
__kernel void rms_norm(__global const void *x, const ulong x_offset, const ulong x_stride,
                       __global const float *weight, __global real *y, const int n, const float eps,
                       __local float *partial)
{
    const size_t row = get_group_id(0);
    __global const real *in = AT(const real, x, x_offset + row * x_stride);

    float squares = 0;
    for (int i = get_local_id(0); i < n; i += get_local_size(0))
        squares += LOAD(in, i) * LOAD(in, i);
    const float scale = rsqrt(group_reduce(squares, false, partial) / n + eps);

    for (int i = get_local_id(0); i < n; i += get_local_size(0))
        STORE(y + row * n, i, LOAD(in, i) * scale * weight[i]);
}
