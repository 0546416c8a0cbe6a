// tanh, layer normalisation and softmax by several methods. An argument picks one, so that all share a build.
// Methods 0 to 2 are sound, and method 3 is right only for mild numbers.

float tanh_by(const int method, const float x)
{
    const float decay = expm1(-2 * fabs(x)), s = x * x;
    switch (method) {
    case 0: return tanh(x);
    case 1: return copysign(-decay / (decay + 2), x);
    case 2: {
        if (fabs(x) >= 0.5f)
            return copysign(1 - 2 / (exp(2 * fabs(x)) + 1), x);
        // The Taylor series, up to the 15th power.
        const float high = 62.0f / 2835 - s * (1382.0f / 155925 - s * (21844.0f / 6081075 - s * 0.00145583f));
        return x - x * s * (1.0f / 3 - s * (2.0f / 15 - s * (17.0f / 315 - s * high)));
    }
    default: return expm1(2 * x) / (expm1(2 * x) + 2);
    }
}

float gelu_by(const int method, const float x)
{
    return 0.5f * x * (1 + tanh_by(method, 0.7978845608f * x * (1 + 0.044715f * x * x)));
}

__kernel void activation(__global const float *src, __global float *dst, const int is_gelu, const int method)
{
    const int i = get_global_id(0);
    dst[i] = is_gelu ? gelu_by(method, src[i]) : tanh_by(method, src[i]);
}

__kernel void matmul_gelu(__global const float *src, __global const float *wei, __global float *dst,
                          const int N, const int K, const int method)
{
    const int m = get_global_id(0) / N, n = get_global_id(0) % N;
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += src[m * K + k] * wei[k * N + n];
    dst[m * N + n] = gelu_by(method, sum);
}

// Unless the method is 0, the sum starts at the bias, and small terms are rounded at its size.
__kernel void matmul_bias(__global const float *src, __global const float *wei, __global const float *bias,
                          __global float *dst, const int N, const int K, const int method)
{
    const int m = get_global_id(0) / N, n = get_global_id(0) % N;
    float sum = method == 0 ? 0 : bias[n];
    for (int k = 0; k < K; k++)
        sum += src[m * K + k] * wei[k * N + n];
    dst[m * N + n] = method == 0 ? sum + bias[n] : sum;
}

__kernel void matmul_sum(__global const float *src, __global const float *wei, __global float *dst, const int N,
                         const int K, const int method)
{
    const int m = get_global_id(0) / N, n = get_global_id(0) % N;
    float sum = method == 0 ? 0 : dst[m * N + n];
    for (int k = 0; k < K; k++)
        sum += src[m * K + k] * wei[k * N + n];
    dst[m * N + n] = method == 0 ? sum + dst[m * N + n] : sum;
}

// The mean and the variance: in two passes, by Welford's method, shifted by the first number, and unshifted.
float2 moments_by(const int method, __global const float *x, const int n)
{
    float mean = 0, squares = 0;
    if (method == 0) {
        for (int i = 0; i < n; i++)
            mean += x[i];
        mean /= n;
        for (int i = 0; i < n; i++)
            squares += (x[i] - mean) * (x[i] - mean);
        return (float2)(mean, squares / n);
    }
    if (method == 1) {
        for (int i = 0; i < n; i++) {
            const float step = x[i] - mean;
            mean += step / (i + 1);
            squares += step * (x[i] - mean);
        }
        return (float2)(mean, squares / n);
    }
    const float shift = method == 2 ? x[0] : 0;
    for (int first = 0; first < n; first += 32) {  // In parts, as the work-items of a group would.
        float2 part = 0;
        for (int i = first; i < min(first + 32, n); i++)
            part += (float2)(x[i] - shift, (x[i] - shift) * (x[i] - shift));
        mean += part.x;
        squares += part.y;
    }
    mean /= n;
    return (float2)(shift + mean, fmax(squares / n - mean * mean, 0.0f));
}

__kernel void lnorm(__global const float *src, __global float *mean, __global float *variance,
                    __global float *dst, const int n, const float eps, const int method)
{
    const int row = get_global_id(0);
    const float2 moments = moments_by(method, src + row * n, n);
    if (mean) {
        mean[row] = moments.x;
        variance[row] = moments.y;
    }
    for (int i = row * n; i < (row + 1) * n; i++)
        dst[i] = (src[i] - moments.x) / sqrt(moments.y + eps);
}

// With the maximum taken off, online, through the logarithm of the sum, and with no maximum.
__kernel void softmax(__global const float *src, __global float *dst, const int n, const int inner,
                      const float beta, const int method)
{
    const int first = get_global_id(0) / inner * n * inner + get_global_id(0) % inner;
    const int end = first + n * inner;
    float peak = method == 3 ? 0 : -INFINITY, sum = 0;
    for (int i = first; i < end && (method == 0 || method == 2); i += inner)
        peak = fmax(peak, src[i]);
    for (int i = first; i < end; i += inner) {
        if (method == 1 && src[i] > peak) {
            sum *= exp(beta * (peak - src[i]));
            peak = src[i];
        }
        sum += src[i] == -INFINITY ? 0 : exp(beta * (src[i] - peak));
    }
    for (int i = first; i < end; i += inner) {
        const float shifted = beta * (src[i] - peak);
        dst[i] = method == 2 ? exp(shifted - log(sum)) : exp(shifted) / sum;
    }
}

__kernel void relu(__global const float *src, __global float *dst, const int method)
{
    const int i = get_global_id(0);
    dst[i] = method == 3 ? fmax(src[i], 0.0f) : src[i] < 0 ? 0 : src[i];
}
