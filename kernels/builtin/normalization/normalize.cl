// Arrays are [outer, length, inner].

// A work item for each row along the middle axis.
__kernel void l2_norm(const int count, const int length, const int inner, const float least,
                      __global const real *src, __global real *dst)
{
    EACH_OF(count);
    const int first = i / inner * length * inner + i % inner;
    real total = 0;
    for (int k = 0; k < length; k++)
        total += src[first + k * inner] * src[first + k * inner];
    const real norm = fmax(sqrt(total), (real)least);
    for (int k = 0; k < length; k++)
        dst[first + k * inner] = src[first + k * inner] / norm;
}

// A work item for each element, which adds up its neighbours along the middle axis.
__kernel void window_sums(const int count, const int length, const int inner, const int radius,
                          __global const real *src, __global real *dst)
{
    EACH_OF(count);
    const int place = i / inner % length, last = min(radius, length - 1 - place);
    real total = 0;
    for (int k = -min(radius, place); k <= last; k++)
        total += src[i + k * inner];
    dst[i] = total;
}
