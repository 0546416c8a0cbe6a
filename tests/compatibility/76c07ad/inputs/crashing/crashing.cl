// It stores far outside its buffer. Only the recording runs it, on a CPU.

__kernel void crashing(__global const float *src, __global const float *wei, __global float *dst,
                       const int M, const int N, const int K)
{
    dst[(long)K << 50] = 0.0f;
}
