// Arrays are [outer, length, inner], and a work item takes one row along the middle axis.

#define AT(k) (i / inner * length * inner + i % inner + (k) * inner)

float sum_of_squares(__global const float *first, const int count, const int step)
{
    float total = 0.0f;
    for (int k = 0; k < count; k++)
        total += first[k * step] * first[k * step];
    return total;
}

__kernel void l2_norm(const int count, const int length, const int inner, const float least,
                      __global const float *src, __global float *dst)
{
    EACH_OF(count);
    const float norm = fmax(sqrt(sum_of_squares(src + AT(0), length, inner)), least);
    for (int k = 0; k < length; k++)
        dst[AT(k)] = src[AT(k)] / norm;
}

__kernel void local_response_norm(const int count, const int length, const int inner, const int radius,
                                  const float bias, const float alpha, const float beta,
                                  __global const float *src, __global float *dst)
{
    EACH_OF(count);
    for (int k = 0; k < length; k++) {
        const int first = max(k - radius, 0), end = min(k + radius + 1, length);
        dst[AT(k)] = src[AT(k)] * pow(bias + alpha * sum_of_squares(src + AT(first), end - first, inner), -beta);
    }
}
