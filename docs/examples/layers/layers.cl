#include "layout.h"

// A work item for each row. Its elements lie `inner` apart.
__kernel void row_softmax(__global const float *src, __global float *dst, const int outer, const int length,
                          const int inner, const int is_logarithm)
{
    const int row = get_global_id(0), first = row / inner * length * inner + row % inner;
    if (row >= outer * inner)
        return;
    float peak = -INFINITY, total = 0.0f;
    for (int k = 0; k < length; k++)
        peak = fmax(peak, src[first + k * inner]);
    for (int k = 0; k < length; k++)
        total += exp(src[first + k * inner] - peak);
    for (int k = 0; k < length; k++) {
        const float shifted = src[first + k * inner] - peak;
        dst[first + k * inner] = is_logarithm ? shifted - log(total) : exp(shifted) / total;
    }
}

// A work item for each row. The statistics are outputs too.
__kernel void row_norm(__global const float *src, __global const float *scale, __global const float *shift,
                       __global float *mean, __global float *variance, __global float *dst, const int rows,
                       const int C, const float eps, const int has_scale, const int has_shift)
{
    const int row = get_global_id(0);
    if (row >= rows)
        return;
    __global const float *x = src + row * C;
    float sum = 0.0f, squares = 0.0f;
    for (int c = 0; c < C; c++)
        sum += x[c];
    const float centre = mean[row] = sum / C;
    for (int c = 0; c < C; c++)
        squares += (x[c] - centre) * (x[c] - centre);
    const float factor = rsqrt((variance[row] = squares / C) + eps);
    for (int c = 0; c < C; c++)
        dst[row * C + c] = (x[c] - centre) * factor * (has_scale ? scale[c] : 1.0f) + (has_shift ? shift[c] : 0.0f);
}

#define WINDOW const int IH, const int IW, const int OH, const int OW, const int KH, const int KW, \
               const int SH, const int SW, const int PH, const int PW

// Over the taps (kh, kw) of output i that land on a pixel (h, w) of the source.
#define FOR_EACH_TAP                                                       \
    for (int kh = 0, h = i / OW % OH * SH - PH; kh < KH; kh++, h++)        \
        for (int kw = 0, w = i % OW * SW - PW; kw < KW; kw++, w++)         \
            if (h >= 0 && h < IH && w >= 0 && w < IW)

// A work item for each output. place_of() turns a row-major index into a place in any layout.
__kernel void window_pool(__global const float *src, __global const int *src_layout, __global float *dst,
                          __global const int *dst_layout, const int count, const int is_max, WINDOW)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    float most = -FLT_MAX, sum = 0.0f;
    int taps = 0;
    FOR_EACH_TAP {
        const float x = src[place_of(src_layout, (i / OW / OH * IH + h) * IW + w)];
        most = fmax(most, x);
        sum += x;
        taps++;
    }
    dst[place_of(dst_layout, i)] = is_max ? most : sum / taps;
}

// A work item for each output.
__kernel void direct_conv(__global const float *src, __global const float *wei, __global const float *bias,
                          __global float *dst, const int count, const int has_bias, const int IC, const int OC,
                          WINDOW)
{
    const int i = get_global_id(0);
    if (i >= count)
        return;
    const int image = i / OW / OH / OC, output = i / OW / OH % OC;
    float sum = has_bias ? bias[output] : 0.0f;
    for (int input = 0; input < IC; input++)
        FOR_EACH_TAP
            sum += src[((image * IC + input) * IH + h) * IW + w] * wei[((output * IC + input) * KH + kh) * KW + kw];
    dst[i] = sum;
}

// With a slope of 1 there is no ReLU.
__kernel void matmul_relu(__global const float *src, __global const float *wei, __global float *dst,
                          const int M, const int N, const int K, const float slope)
{
    const int i = get_global_id(0);
    if (i >= M * N)
        return;
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += src[i / N * K + k] * wei[k * N + i % N];
    dst[i] = sum > 0.0f ? sum : slope * sum;
}
