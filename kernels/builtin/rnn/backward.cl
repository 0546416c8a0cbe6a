// Backward cells. The gradient of a step's h has two parts: `above`, from the layer that read it, and
// `after`, from the step that read it. Gate gradients are taken before the gates' functions.

#define INCOMING BLOCK(above), BLOCK(after)
#define DIFF_H (READ(above) + READ(after))

__kernel void vanilla_backward(STEP, INCOMING, STATE(h),
                               const int activation, const float relu_slope, __global float *diff_gates)
{
    LOCATE;
    const float y = LOAD(h);
    float slope;
    if (linear != 0.0f)
        slope = linear * y;
    else if (activation == RELU)
        slope = y > 0.0f ? 1.0f : relu_slope;
    else
        slope = activation == TANH ? tanh_slope(y) : logistic_slope(y);
    diff_gates[state] = DIFF_H * slope;
}

// Here `hidden` is the projected width.
__kernel void lstm_project_backward(STEP, INCOMING, __global float *diff_projected)
{
    LOCATE;
    diff_projected[state] = DIFF_H;
}

// With a projection, `above` is the whole gradient and `after` is null.
__kernel void lstm_backward(STEP, INCOMING, BLOCK(after_c), STATE(old_c), STATE(c),
                            __global const float *peephole, __global const float *gates,
                            __global float *diff_gates, __global float *diff_c, __global float *peephole_terms)
{
    LOCATE;
    const float input = gates[GATE(row, 4, 0)], forget = gates[GATE(row, 4, 1)];
    const float candidate = gates[GATE(row, 4, 2)], output = gates[GATE(row, 4, 3)];
    const float c_before = LOAD(old_c), c_now = LOAD(c);
    const float squashed = FUNCTION(CELL_STATE, tanh, c_now);
    const float dh = after ? DIFF_H : READ(above);
    const float diff_output = dh * squashed * logistic_slope(output);
    const float dc = READ(after_c) + dh * output * tanh_slope(squashed) + PEEK(2, diff_output);
    const float diff_input = dc * candidate * logistic_slope(input);
    const float diff_forget = dc * c_before * logistic_slope(forget);
    diff_gates[GATE(row, 4, 0)] = diff_input;
    diff_gates[GATE(row, 4, 1)] = diff_forget;
    diff_gates[GATE(row, 4, 2)] = dc * input * tanh_slope(candidate);
    diff_gates[GATE(row, 4, 3)] = diff_output;
    diff_c[state] = dc * forget + PEEK(0, diff_input) + PEEK(1, diff_forget);
    if (peephole) {
        peephole_terms[GATE(row, 3, 0)] = diff_input * c_before;
        peephole_terms[GATE(row, 3, 1)] = diff_forget * c_before;
        peephole_terms[GATE(row, 3, 2)] = diff_output * c_now;
    }
}

// Both GRUs start here: the update gate, the candidate, and the part of diff_h that bypasses the weights.
// diff_h is `state_width` wide, and the columns past `hidden` have no such part.
__kernel void gru_blend_backward(STEP, INCOMING, STATE(h_before), __global const float *attention,
                                 __global const float *gates, __global float *diff_gates,
                                 __global float *attention_terms, __global float *diff_h, const int state_width)
{
    LOCATE;
    const float update = gates[GATE(row, 3, 0)], candidate = gates[GATE(row, 3, 2)];
    const float dh = DIFF_H, kept = UNATTENDED * update;
    const float diff_kept = dh * (LOAD(h_before) - candidate);
    diff_gates[GATE(row, 3, 0)] = diff_kept * UNATTENDED * logistic_slope(update);
    diff_gates[GATE(row, 3, 2)] = dh * (1.0f - kept) * tanh_slope(candidate);
    if (attention)
        attention_terms[state] = -diff_kept * update;
    diff_h[row * state_width + j] = dh * kept;
    for (int extra = hidden + j; extra < state_width; extra += hidden)
        diff_h[row * state_width + extra] = 0.0f;
}

__kernel void gru_reset_backward(STEP, STATE(h_before), __global const float *gates,
                                 __global const float *diff_reset_h,
                                 __global float *diff_gates, __global float *diff_h)
{
    LOCATE;
    const float reset = gates[GATE(row, 3, 1)];
    diff_gates[GATE(row, 3, 1)] = diff_reset_h[state] * LOAD(h_before) * logistic_slope(reset);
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
__kernel void sum_rows(const int rows, const int columns, BLOCK(terms), const int column_stride,
                       __global float *totals, const int totals_at, const int accumulate)
{
    const int column = get_global_id(0), j = column * column_stride;
    if (column >= columns)
        return;
    float total = accumulate ? totals[totals_at + column] : 0.0f;
    for (int b = 0; b < rows; b++)
        total += READ(terms);
    totals[totals_at + column] = total;
}
