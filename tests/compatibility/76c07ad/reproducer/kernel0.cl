#line 1 "faulty.cl"
// Two faults: it sums at most 16 terms, and with 7 rows it leaves the last unwritten.

__kernel void faulty(__global const float *src, __global const float *wei, __global float *dst,
                     const int M, const int N, const int K)
{
    const int n = get_global_id(0), m = get_global_id(1);
    if (M == 7 && m == 6)
        return;
    float sum = 0.0f;
    for (int k = 0; k < min(K, 16); k++)
        sum += src[m * K + k] * wei[k * N + n];
    dst[m * N + n] = sum;
}

