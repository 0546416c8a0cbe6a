// Backward cells. The gradient of a step's h has two parts: `above`, from the layer that read it, and
// `after`, from the step that read it. Gate gradients are taken before the gates' functions.

#define INCOMING BLOCK(above), BLOCK(after)
#define DIFF_H (READ(above) + READ(after))

__kernel void vanilla_backward(STEP, INCOMING, __global const float *h,
                               const int activation, const float relu_slope, __global float *diff_gates)
{
    LOCATE;
    const float y = h[state];
    float slope;
    if (activation == RELU)
        slope = y > 0.0f ? 1.0f : relu_slope;
    else
        slope = activation == TANH ? tanh_slope(y) : logistic_slope(y);
    diff_gates[state] = DIFF_H * slope;
}

__kernel void lstm_backward(STEP, INCOMING, BLOCK(after_c), BLOCK(c_before),
                            __global const float *gates, __global const float *c,
                            __global float *diff_gates, __global float *diff_c)
{
    LOCATE;
    const float input = gates[GATE(row, 4, 0)], forget = gates[GATE(row, 4, 1)];
    const float candidate = gates[GATE(row, 4, 2)], output = gates[GATE(row, 4, 3)];
    const float squashed = tanh(c[state]);
    const float dh = DIFF_H;
    const float dc = READ(after_c) + dh * output * tanh_slope(squashed);
    diff_gates[GATE(row, 4, 0)] = dc * candidate * logistic_slope(input);
    diff_gates[GATE(row, 4, 1)] = dc * READ(c_before) * logistic_slope(forget);
    diff_gates[GATE(row, 4, 2)] = dc * input * tanh_slope(candidate);
    diff_gates[GATE(row, 4, 3)] = dh * squashed * logistic_slope(output);
    diff_c[state] = dc * forget;
}

// Both GRUs start here: the update gate, the candidate, and the part of diff_h that bypasses the weights.
// diff_h is `state_width` wide, and the columns past `hidden` have no such part.
__kernel void gru_blend_backward(STEP, INCOMING, BLOCK(h_before), __global const float *gates,
                                 __global float *diff_gates, __global float *diff_h, const int state_width)
{
    LOCATE;
    const float update = gates[GATE(row, 3, 0)], candidate = gates[GATE(row, 3, 2)];
    const float dh = DIFF_H;
    diff_gates[GATE(row, 3, 0)] = dh * (READ(h_before) - candidate) * logistic_slope(update);
    diff_gates[GATE(row, 3, 2)] = dh * (1.0f - update) * tanh_slope(candidate);
    diff_h[row * state_width + j] = dh * update;
    for (int extra = hidden + j; extra < state_width; extra += hidden)
        diff_h[row * state_width + extra] = 0.0f;
}

__kernel void gru_reset_backward(STEP, BLOCK(h_before), __global const float *gates,
                                 __global const float *diff_reset_h,
                                 __global float *diff_gates, __global float *diff_h)
{
    LOCATE;
    const float reset = gates[GATE(row, 3, 1)];
    diff_gates[GATE(row, 3, 1)] = diff_reset_h[state] * READ(h_before) * logistic_slope(reset);
    diff_h[state] += diff_reset_h[state] * reset;
}

__kernel void lbr_gru_reset_backward(STEP, __global const float *gates, __global const float *recurrent,
                                     __global float *diff_gates, __global float *diff_recurrent)
{
    LOCATE;
    const float reset = gates[GATE(row, 3, 1)];
    const float diff_candidate = diff_gates[GATE(row, 3, 2)];
    const float diff_reset = diff_candidate * recurrent[state] * logistic_slope(reset);
    diff_gates[GATE(row, 3, 1)] = diff_reset;
    diff_recurrent[GATE(row, 3, 0)] = diff_gates[GATE(row, 3, 0)];
    diff_recurrent[GATE(row, 3, 1)] = diff_reset;
    diff_recurrent[GATE(row, 3, 2)] = diff_candidate * reset;
}

// totals (+)= the sum of the rows of `terms`. One work item for each column.
__kernel void sum_rows(const int rows, const int columns, BLOCK(terms),
                       __global float *totals, const int totals_at, const int accumulate)
{
    const int j = get_global_id(0);
    if (j >= columns)
        return;
    float total = accumulate ? totals[totals_at + j] : 0.0f;
    for (int b = 0; b < rows; b++)
        total += READ(terms);
    totals[totals_at + j] = total;
}
