// lstm_elt with a work item for each (channel, batch entry), in any types and layouts.

#include "codec.h"

#define ROWS(qualifier, name) \
    __global qualifier uchar *name, const int name##_type, const int name##_at, const int name##_pitch, const int name##_step
#define AT(name, x) (name##_at + b * name##_pitch + (x) * name##_step)
#define GATE(block) load_stored(input, input_type, AT(input, (block) * H + j))

float logistic(const float z)
{
    return 1.0f / (1.0f + exp(-z));
}

float clipped(const float z, const float clip)
{
    return clip > 0.0f ? clamp(z, -clip, clip) : z;
}

__kernel void lstm_elt(const int H, const int has_cell, const int input_forget, const float clip,
                       const int i_block, const int o_block, const int f_block, const int z_block,
                       ROWS(const, input), ROWS(const, cell), ROWS(, output), const int output_c_at)
{
    const int j = get_global_id(0), b = get_global_id(1);
    if (j >= H)
        return;
    const float forget = GATE(f_block);
    float c = logistic(clipped(GATE(i_block), clip)) * tanh(clipped(GATE(z_block), clip));
    if (input_forget)
        c *= 1.0f - forget;
    if (has_cell)
        c += load_stored(cell, cell_type, AT(cell, j)) * logistic(clipped(forget, clip));
    store_stored(output, output_type, AT(output, j), tanh(c) * logistic(GATE(o_block)));
    store_stored(output, output_type, AT(output, j) + output_c_at, c);
}
