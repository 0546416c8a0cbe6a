// Forward cells. `sums` is [time, batch, gate, channel], and holds x W + h U unless a kernel says otherwise.

// How h is stored. `scales` is null unless it is quantised; the sums are then `int`. It has one entry for
// each weight column, or with a stride of 0 one for all.
#define CODEC                                                                \
    const int type, const float scale, const int zero, const int rounding,   \
    __global const float *scales, const int scales_stride
#define FORWARD STEP, CODEC, __global const float *sums, __global const float *bias

#define REAL_SUM(from, index, count, gate)                                                                \
    (scales ? ((__global const int *)from)[index] / (scale * scales[GATE(0, count, gate) * scales_stride]) \
            : from[index])
#define PREACTIVATION(count, biases, gate) \
    (REAL_SUM(sums, GATE(t * batch + b, count, gate), count, gate) + bias[GATE(stack, biases, gate)])

#define DECODED(name) (scales ? dequantize(LOAD(name), scale, zero) : LOAD(name))
#define STORE(to, value) store_stored(to, type, state, scales ? quantize(value, scale, zero, rounding) : value)

__kernel void vanilla_cell(FORWARD, const int activation, const float relu_slope, __global uchar *h)
{
    LOCATE;
    const float z = PREACTIVATION(1, 1, 0);
    float y;
    if (linear != 0.0f)
        y = linear * z;
    else if (activation == RELU)
        y = z <= 0.0f ? relu_slope * z : z;
    else
        y = activation == TANH ? tanh(z) : logistic(z);
    STORE(h, y);
}

// `c` has the type of `old_c`. With a projection, `h` is what comes before it.
__kernel void lstm_cell(FORWARD, STATE(old_c), __global const float *peephole,
                        __global float *gates, __global uchar *c, __global uchar *h)
{
    LOCATE;
    const float c_before = LOAD(old_c);
    const float input = FUNCTION(0, logistic, PREACTIVATION(4, 4, 0) + PEEK(0, c_before));
    const float forget = FUNCTION(1, logistic, PREACTIVATION(4, 4, 1) + PEEK(1, c_before));
    const float candidate = FUNCTION(2, tanh, PREACTIVATION(4, 4, 2));
    store_stored(c, old_c_type, state, forget * c_before + input * candidate);
    const float c_now = load_stored(c, old_c_type, state);
    const float output = FUNCTION(3, logistic, PREACTIVATION(4, 4, 3) + PEEK(2, c_now));
    gates[GATE(row, 4, 0)] = input;
    gates[GATE(row, 4, 1)] = forget;
    gates[GATE(row, 4, 2)] = candidate;
    gates[GATE(row, 4, 3)] = output;
    const float h_now = output * FUNCTION(CELL_STATE, tanh, c_now);
    STORE(h, h_now);
}

// Here `hidden` is the projected width, and `sums`, [batch, channel], holds the projection.
__kernel void lstm_project(STEP, CODEC, __global const float *sums, __global uchar *h)
{
    LOCATE;
    if (!scales) {
        store_stored(h, type, state, sums[b * hidden + j]);
        return;
    }
    // The data's scale is the same on both sides, so ties are common. A division may miss one.
    const float sum = ((__global const int *)sums)[b * hidden + j], divisor = scales[j * scales_stride];
    const float tie = floor(sum / divisor) + 0.5f;
    const float quotient = fma(tie, divisor, -sum) == 0.0f ? tie : sum / divisor;
    store_stored(h, type, state, quantize(quotient, 1.0f, zero, rounding));
}

// The first half of a GRU step. The candidate's sum still lacks its recurrent part.
__kernel void gru_reset(FORWARD, STATE(h_before), __global float *gates, __global uchar *reset_h)
{
    LOCATE;
    const float reset = FUNCTION(1, logistic, PREACTIVATION(3, 3, 1));
    gates[GATE(row, 3, 0)] = FUNCTION(0, logistic, PREACTIVATION(3, 3, 0));
    gates[GATE(row, 3, 1)] = reset;
    const float product = reset * DECODED(h_before);
    STORE(reset_h, product);
}

float gru_blend(const float update, const float h_before, const float candidate)
{
    return update * h_before + (1.0f - update) * candidate;
}

// The second half, once reset_h U2 has been added to the candidate's sum.
__kernel void gru_cell(FORWARD, STATE(h_before), __global const float *attention,
                       __global float *gates, __global uchar *h)
{
    LOCATE;
    const float candidate = FUNCTION(2, tanh, PREACTIVATION(3, 3, 2));
    gates[GATE(row, 3, 2)] = candidate;
    const float h_now = gru_blend(UNATTENDED * gates[GATE(row, 3, 0)], DECODED(h_before), candidate);
    STORE(h, h_now);
}

#define RECURRENT_SUM(gate) REAL_SUM(iter_sums, GATE(b, 3, gate), 3, gate)

// Here `sums` holds x W alone, and `iter_sums`, [batch, gate, channel], holds h U.
__kernel void lbr_gru_cell(FORWARD, STATE(h_before), __global const float *attention,
                           __global const float *iter_sums,
                           __global float *gates, __global float *recurrent, __global uchar *h)
{
    LOCATE;
    const float update = FUNCTION(0, logistic, PREACTIVATION(3, 4, 0) + RECURRENT_SUM(0));
    const float reset = FUNCTION(1, logistic, PREACTIVATION(3, 4, 1) + RECURRENT_SUM(1));
    const float unreset = RECURRENT_SUM(2) + bias[GATE(stack, 4, 3)];
    const float candidate = FUNCTION(2, tanh, PREACTIVATION(3, 4, 2) + reset * unreset);
    gates[GATE(row, 3, 0)] = update;
    gates[GATE(row, 3, 1)] = reset;
    gates[GATE(row, 3, 2)] = candidate;
    recurrent[state] = unreset;
    const float h_now = gru_blend(UNATTENDED * update, DECODED(h_before), candidate);
    STORE(h, h_now);
}
