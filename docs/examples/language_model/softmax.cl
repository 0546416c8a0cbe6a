#include "common.h"

float logit(__global const float *row, __global const half *mask, const int i, const float scale)
{
    return row[i] * scale + (mask ? vload_half(i, mask) : 0.0f);
}

// A work-group for each row of each head. The heads share the mask, which may be NULL.
__kernel void masked_softmax(__global const void *x, const ulong x_offset, const ulong2 x_strides,
                             __global const half *mask, __global float *y, const int n, const float scale,
                             __local float *partial)
{
    const size_t row = get_group_id(0), head = get_group_id(1);
    __global const float *in = AT(const float, x, x_offset + head * x_strides.s0 + row * x_strides.s1);
    __global const half *own_mask = mask ? mask + row * n : 0;
    __global float *out = y + (head * get_num_groups(0) + row) * n;
    const int first = get_local_id(0), step = get_local_size(0);

    float largest = -INFINITY;
    for (int i = first; i < n; i += step)
        largest = fmax(largest, logit(in, own_mask, i, scale));
    largest = group_reduce(largest, true, partial);

    float sum = 0;
    for (int i = first; i < n; i += step)
        sum += exp(logit(in, own_mask, i, scale) - largest);
    sum = group_reduce(sum, false, partial);

    for (int i = first; i < n; i += step)
        out[i] = exp(logit(in, own_mask, i, scale) - largest) / sum;
}
