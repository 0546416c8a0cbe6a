// Tensors are [outer, length, inner], and the middle axis is the one that matters.

// In the order of Norm, in descriptors/normalization.py.
enum { SOFTMAX, LOG_SOFTMAX, L2, LOCAL_RESPONSE };

#define X(k) DECODE(src, first + (k) * inner)

// A work item for each row along the middle axis.
__kernel void normalize_rows(const int count, const int norm, const int length, const int inner, const int radius,
                             const float bias, const float alpha, const float beta, SOURCE(src), TARGET(dst))
{
    EACH_OF(count);
    const int first = i / inner * length * inner + i % inner;
    float largest = X(0), total = 0.0f;
    if (norm != LOCAL_RESPONSE) {
        for (int k = 1; k < length; k++)
            largest = fmax(largest, X(k));
        for (int k = 0; k < length; k++)
            total += norm == L2 ? X(k) * X(k) : exp(beta * (X(k) - largest));
    }
    for (int k = 0; k < length; k++) {
        float y;
        if (norm == SOFTMAX) {
            y = exp(beta * (X(k) - largest)) / total;
        } else if (norm == LOG_SOFTMAX) {
            y = beta * (X(k) - largest) - log(total);
        } else if (norm == L2) {
            y = X(k) / fmax(sqrt(total), bias);
        } else {
            float squares = 0.0f;
            for (int near = max(k - radius, 0); near <= min(k + radius, length - 1); near++)
                squares += X(near) * X(near);
            y = X(k) * pow(bias + alpha * squares, -beta);
        }
        ENCODE(dst, first + k * inner, y);
    }
}

// A work item for each element.
__kernel void batch_norm(const int count, const int channels, const int inner, const float eps, SOURCE(src),
                         SOURCE(mean), SOURCE(variance), SOURCE(gamma), SOURCE(beta), TARGET(dst))
{
    EACH_OF(count);
    const int c = i / inner % channels;
    const float m = DECODE(gamma, c) / sqrt(DECODE(variance, c) + eps);
    ENCODE(dst, i, m * DECODE(src, i) + (DECODE(beta, c) - m * DECODE(mean, c)));
}
