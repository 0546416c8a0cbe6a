// Small whole numbers through global memory, local memory and a barrier: the answer is exact on any device.

#define LARGEST_GROUP 64  // GROUP_SIZE in plan.py

__kernel void probe(const int count, __global const float *values, __global float *answers)
{
    __local float shared[LARGEST_GROUP];
    // Each work item fetches the value of the one that is as far from the other end of their group.
    const int i = get_global_id(0), lane = get_local_id(0), mirror = get_local_size(0) - 1 - lane;
    shared[mirror] = i < count ? values[i - lane + mirror] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < count)
        answers[i] = 3.0f * shared[lane] + i;
    // Just past the window, and inside the buffer behind it.
    if (i == count - 1)
        answers[count] = 1.0f;
}
