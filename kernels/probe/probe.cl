// Small whole numbers through global memory, local memory and a barrier: the answer is exact on any device.

#define GROUP 64  // GROUP_SIZE in plan.py

__kernel void probe(const int count, __global const float *values, __global float *answers)
{
    __local float shared[GROUP];
    const int i = get_global_id(0), lane = get_local_id(0);
    shared[lane] = i < count ? values[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < count)
        answers[i] = 3.0f * shared[GROUP - 1 - lane] + i;
    // Just past the window, and inside the buffer behind it.
    if (i == count - 1)
        answers[count] = 1.0f;
}
