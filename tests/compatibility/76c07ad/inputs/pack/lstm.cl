// The two halves of an LSTM's step, with a work item for each result.
#include "gates.h"

__kernel void plain_gates(
    const int H, const int I,
    __global const float *input, const int input_at, const int input_b,
    __global const float *weights, const int weights_at, const int weights_y,
    const int has_hidden, __global const float *hidden, const int hidden_at, const int hidden_b,
    __global const float *recurrent, const int recurrent_at, const int recurrent_y,
    const int has_bias, __global const float *bias, const int bias_at,
    __global float *output, const int output_at, const int output_b)
{
    const int row = get_global_id(0), b = get_global_id(1);
    float sum = has_bias ? bias[bias_at + row] : 0.0f;
    for (int x = 0; x < I; x++)
        sum += weights[weights_at + row * weights_y + x] * input[input_at + b * input_b + x];
    for (int x = 0; has_hidden && x < H; x++)
        sum += recurrent[recurrent_at + row * recurrent_y + x] * hidden[hidden_at + b * hidden_b + x];
    output[output_at + b * output_b + row] = sum;
}

__kernel void plain_cell(
    const int H, __global const float *input, const int i_block, const int o_block, const int f_block,
    const int z_block, const float clip, const int input_forget, const int has_cell, __global const float *cell,
    __global float *output)
{
    const int x = get_global_id(0), b = get_global_id(1);
    if (x >= H)
        return;
    __global const float *gates = input + 4 * H * b + x;
    const float f = gates[f_block * H];
    float c = logistic(clipped(gates[i_block * H], clip)) * tanh(clipped(gates[z_block * H], clip));
    if (input_forget)
        c *= 1.0f - f;
    if (has_cell)
        c += cell[b * H + x] * logistic(clipped(f, clip));
    output[2 * H * b + x] = tanh(c) * logistic(gates[o_block * H]);
    output[2 * H * b + H + x] = c;
}
