#include "common.h"

// Causal attention in one pass over the keys, with a running maximum. A work item for each query of each head.
// The queries are the last of the positions. K and V are halves in a cache, and DEPTH is a head's size.
__kernel void attention(__global const float *q, __global const void *k, const ulong k_offset,
                        __global const void *v, const ulong v_offset, const ulong4 strides,
                        __global float *out, const int positions, const float scale)
{
    const int query = get_global_id(0), queries = get_global_size(0), head = get_global_id(1);
    const size_t own = ((size_t)head * queries + query) * DEPTH;
    const int visible = positions - queries + query + 1;

    float largest = -INFINITY, total = 0, mixed[DEPTH] = {0};
    for (int p = 0; p < visible; p++) {
        __global const half *key = AT(const half, k, k_offset + head * strides.s0 + p * strides.s1);
        __global const half *value = AT(const half, v, v_offset + head * strides.s2 + p * strides.s3);
        float score = 0;
        for (int i = 0; i < DEPTH; i++)
            score += q[own + i] * vload_half(i, key);
        score *= scale;

        const float higher = fmax(largest, score), fade = exp(largest - higher), weight = exp(score - higher);
        total = total * fade + weight;
        for (int i = 0; i < DEPTH; i++)
            mixed[i] = mixed[i] * fade + weight * vload_half(i, value);
        largest = higher;
    }
    for (int i = 0; i < DEPTH; i++)
        out[own + i] = mixed[i] / total;
}
