// lstm_gemm with one output for each work item, in any types and layouts.

#include "codec.h"

// Rows of a tensor: the first one of this direction, the step to the next, and the step inside a row.
#define ROWS(name) \
    __global const uchar *name, const int name##_type, const int name##_at, const int name##_pitch, const int name##_step
#define READ(name, row, x) load_stored(name, name##_type, name##_at + (row) * name##_pitch + (x) * name##_step)

__kernel void lstm_gemm_general(const int H, const int I, const int has_hidden, const int has_bias,
                                ROWS(input), ROWS(weights), ROWS(hidden), ROWS(recurrent), ROWS(bias),
                                __global uchar *output, const int output_type, const int output_at,
                                const int output_pitch, const int output_step)
{
    const int row = get_global_id(0), b = get_global_id(1);
    if (row >= 4 * H)
        return;
    float sum = 0.0f;
    for (int x = 0; x < I; x++)
        sum += READ(weights, row, x) * READ(input, b, x);
    if (has_hidden)
        for (int x = 0; x < H; x++)
            sum += READ(recurrent, row, x) * READ(hidden, b, x);
    if (has_bias)
        sum += READ(bias, 0, row);
    store_stored(output, output_type, output_at + b * output_pitch + row * output_step, sum);
}
