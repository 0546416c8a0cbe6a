#define GROUP 64  // GROUP_SIZE in plan.py. A device may run smaller groups.

// A work item for each four elements. The last one takes what is left.
__kernel void zero(const int count, __global float *values, const int first)
{
    const int i = 4 * (int)get_global_id(0);
    if (i + 4 <= count)
        vstore4((float4)0.0f, 0, values + first + i);
    else
        for (int tail = i; tail < count; tail++)
            values[first + tail] = 0.0f;
}

// The first work group does it all. `desired` is dense, and the entries of `actual` lie `pitch` apart.
__kernel void mean_squared_error(const int entries, const int width, __global const float *desired,
                                 __global const float *actual, const int first, const int pitch,
                                 __global float *slots, const int slot)
{
    __local float totals[GROUP];
    const int lane = get_local_id(0), lanes = get_local_size(0), count = get_group_id(0) ? 0 : entries * width;
    float total = 0.0f;
    for (int i = lane; i < count; i += lanes) {
        const float error = 0.5f * (desired[i] - actual[first + i / width * pitch + i % width]);
        total += error * error;
    }
    totals[lane] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0 && count > 0) {
        for (int other = 1; other < lanes; other++)
            total += totals[other];
        slots[slot] = total / count;
    }
}

// GROUP work items for each 4 KB. Four loads in flight for each work item keep a large GPU's memory busy.
__kernel void copy(const int groups, __global const float4 *src, __global float4 *dst)
{
    const uint item = get_global_id(0);
    if (item / GROUP >= groups)
        return;
    const int i = item / GROUP * 4 * GROUP + item % GROUP;
    const float4 a = src[i], b = src[i + GROUP], c = src[i + 2 * GROUP], d = src[i + 3 * GROUP];
    dst[i] = a;
    dst[i + GROUP] = b;
    dst[i + 2 * GROUP] = c;
    dst[i + 3 * GROUP] = d;
}
