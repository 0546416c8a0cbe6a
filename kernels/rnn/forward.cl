// Forward cells. `sums` is [time, batch, gate, channel], and holds x W + h U unless a kernel says otherwise.

#define PREACTIVATION(count, biases, gate) \
    (sums[GATE(t * batch + b, count, gate)] + bias[GATE(stack, biases, gate)])

__kernel void vanilla_cell(STEP, __global const float *sums, __global const float *bias,
                           const int activation, const float relu_slope, __global float *h)
{
    LOCATE;
    const float z = PREACTIVATION(1, 1, 0);
    if (activation == RELU)
        h[state] = z <= 0.0f ? relu_slope * z : z;
    else
        h[state] = activation == TANH ? tanh(z) : logistic(z);
}

// Stores the four gates, `hidden` apart, and the new cell state. Returns the new h.
float lstm_update(const float4 z, const float c_before, const int hidden,
                  __global float *gates, __global float *c)
{
    const float input = logistic(z.s0), forget = logistic(z.s1);
    const float candidate = tanh(z.s2), output = logistic(z.s3);
    gates[0] = input;
    gates[hidden] = forget;
    gates[2 * hidden] = candidate;
    gates[3 * hidden] = output;
    const float c_now = forget * c_before + input * candidate;
    *c = c_now;
    return output * tanh(c_now);
}

__kernel void lstm_cell(STEP, __global const float *sums, __global const float *bias, BLOCK(c_before),
                        __global float *gates, __global float *c, __global float *h)
{
    LOCATE;
    const float4 z = (float4)(PREACTIVATION(4, 4, 0), PREACTIVATION(4, 4, 1),
                              PREACTIVATION(4, 4, 2), PREACTIVATION(4, 4, 3));
    h[state] = lstm_update(z, READ(c_before), hidden, gates + GATE(row, 4, 0), c + state);
}

// `scales` has one entry for each weight column, or with a stride of 0 one for all.
__kernel void lstm_int8_cell(STEP, __global const int *sums, __global const float *bias, BLOCK(c_before),
                             __global const float *scales, const int scales_stride,
                             const float scale, const int zero, const int rounding,
                             __global float *gates, __global float *c, __global uchar *h)
{
    LOCATE;
    float z[4];
    for (int gate = 0; gate < 4; gate++) {
        const float divisor = scale * scales[GATE(0, 4, gate) * scales_stride];
        z[gate] = sums[GATE(t * batch + b, 4, gate)] / divisor + bias[GATE(stack, 4, gate)];
    }
    const float h_now = lstm_update(vload4(0, z), READ(c_before), hidden, gates + GATE(row, 4, 0), c + state);
    h[state] = convert_uchar_sat(quantize(h_now, scale, zero, rounding));
}

// The first half of a GRU step. The candidate's sum still lacks its recurrent part.
__kernel void gru_reset(STEP, __global const float *sums, __global const float *bias, BLOCK(h_before),
                        __global float *gates, __global float *reset_h)
{
    LOCATE;
    const float reset = logistic(PREACTIVATION(3, 3, 1));
    gates[GATE(row, 3, 0)] = logistic(PREACTIVATION(3, 3, 0));
    gates[GATE(row, 3, 1)] = reset;
    reset_h[state] = reset * READ(h_before);
}

float gru_blend(const float update, const float h_before, const float candidate)
{
    return update * h_before + (1.0f - update) * candidate;
}

// The second half, once reset_h U2 has been added to the candidate's sum.
__kernel void gru_cell(STEP, __global const float *sums, __global const float *bias, BLOCK(h_before),
                       __global float *gates, __global float *h)
{
    LOCATE;
    const float candidate = tanh(PREACTIVATION(3, 3, 2));
    gates[GATE(row, 3, 2)] = candidate;
    h[state] = gru_blend(gates[GATE(row, 3, 0)], READ(h_before), candidate);
}

// Here `sums` holds x W alone, and `iter_sums`, [batch, gate, channel], holds h U.
__kernel void lbr_gru_cell(STEP, __global const float *sums, __global const float *bias, BLOCK(h_before),
                           __global const float *iter_sums,
                           __global float *gates, __global float *recurrent, __global float *h)
{
    LOCATE;
    const float update = logistic(PREACTIVATION(3, 4, 0) + iter_sums[GATE(b, 3, 0)]);
    const float reset = logistic(PREACTIVATION(3, 4, 1) + iter_sums[GATE(b, 3, 1)]);
    const float linear = iter_sums[GATE(b, 3, 2)] + bias[GATE(stack, 4, 3)];
    const float candidate = tanh(PREACTIVATION(3, 4, 2) + reset * linear);
    gates[GATE(row, 3, 0)] = update;
    gates[GATE(row, 3, 1)] = reset;
    gates[GATE(row, 3, 2)] = candidate;
    recurrent[state] = linear;
    h[state] = gru_blend(update, READ(h_before), candidate);
}
