#include "common.h"

// Rotates x[token, head, :] in place, pairing each number of the first half with one of the second.
// A work item for each pair.
__kernel void rope(__global void *x, const ulong offset, const ulong token_stride, const ulong head_stride,
                   __global const int *positions, const int depth, const float base)
{
    const int pair = get_global_id(0), head = get_global_id(1), token = get_global_id(2);
    __global float *row = AT(float, x, offset + token * token_stride + head * head_stride);

    const float angle = positions[token] * pow(base, -2.0f * pair / depth);
    const float a = row[pair], b = row[pair + depth / 2];
    row[pair] = a * cos(angle) - b * sin(angle);
    row[pair + depth / 2] = a * sin(angle) + b * cos(angle);
}
