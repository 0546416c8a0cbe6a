#include "common.h"

// Each row of x holds n gates and then n values. A work item takes WIDTH columns of a row.
__kernel void swiglu(__global const void *x, const ulong x_offset, const ulong x_stride,
                     __global real *y, const int n)
{
    const size_t row = get_global_id(1);
    __global const real *in = AT(const real, x, x_offset + row * x_stride);

    const int first = get_global_id(0) * WIDTH;
    for (int i = first; i < min(first + WIDTH, n); i++) {
        const float gate = LOAD(in, i);
        STORE(y + row * n, i, gate / (1 + exp(-gate)) * LOAD(in, n + i));
    }
}
