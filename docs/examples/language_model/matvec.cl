#include "common.h"

// y = W x, with W in blocks. A work-group for each row of W, whose items take its blocks in turn.
// The scales are halves, kept as their bits so that no extension is needed.

typedef struct {
    ushort d;
    uchar qs[16];  // The low halves are the first 16 weights, and the high ones the rest.
} block_q4_0;

typedef struct {
    uchar low[128];  // Four bits of each weight,
    uchar high[64];  // and two more.
    char scales[16];  // One for each 16 weights.
    ushort d;
} block_q6_K;

float scale_of(__global const ushort *bits)
{
    return vload_half(0, (__global const half *)bits);
}

__kernel void matvec_q4_0(__global const void *w, const ulong w_offset, const ulong w_stride,
                          __global const float *x, __global float *y, const int k, __local float *partial)
{
    __global const block_q4_0 *row = AT(const block_q4_0, w, w_offset + get_group_id(0) * w_stride);
    float sum = 0;
    for (int b = get_local_id(0); b < k / 32; b += get_local_size(0)) {
        float own = 0;
        for (int i = 0; i < 16; i++) {
            own += ((row[b].qs[i] & 15) - 8) * x[32 * b + i];
            own += ((row[b].qs[i] >> 4) - 8) * x[32 * b + 16 + i];
        }
        sum += scale_of(&row[b].d) * own;
    }
    sum = group_reduce(sum, false, partial);
    if (get_local_id(0) == 0)
        y[get_group_id(0)] = sum;
}

int weight_q6_K(__global const block_q6_K *block, const int i)
{
    const int side = i / 128, quarter = i % 128 / 32, lane = i % 32;
    const int low = block->low[64 * side + 32 * (quarter % 2) + lane] >> 4 * (quarter / 2) & 15;
    const int high = block->high[32 * side + lane] >> 2 * quarter & 3;
    return block->scales[i / 16] * (16 * high + low - 32);
}

__kernel void matvec_q6_K(__global const void *w, const ulong w_offset, const ulong w_stride,
                          __global const float *x, __global float *y, const int k, __local float *partial)
{
    __global const block_q6_K *row = AT(const block_q6_K, w, w_offset + get_group_id(0) * w_stride);
    float sum = 0;
    for (int i = get_local_id(0); i < k; i += get_local_size(0))
        sum += scale_of(&row[i / 256].d) * weight_q6_K(row + i / 256, i % 256) * x[i];
    sum = group_reduce(sum, false, partial);
    if (get_local_id(0) == 0)
        y[get_group_id(0)] = sum;
}
