// lstm_gemm with a work group for each output: get_global_id(1) is the row, and get_global_id(2) the batch entry.
//
// Each of LANES work items takes four adjacent elements, and steps by 4 * LANES. Rows must be contiguous.
// With SUBGROUP_SIZE the group is one sub-group; without it, the lanes are added up in local memory.
// HALF says whether all tensors are f16 or all f32. f16 is only stored, so the device needs no fp16.

#ifdef SUBGROUP_SIZE
#define LANES SUBGROUP_SIZE
#if defined(cl_khr_subgroups) && !defined(cl_intel_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#endif

#if HALF
typedef half stored;
#define load1(row, x) vload_half(x, row)
#define load4(row, x) vload_half4(0, (row) + (x))
#define store1(row, x, value) vstore_half_rte(value, x, row)
#else
typedef float stored;
#define load1(row, x) (row)[x]
#define load4(row, x) vload4(0, (row) + (x))
#define store1(row, x, value) (row)[x] = (value)
#endif

#define ROWS(name) __global const stored *name, const int name##_at, const int name##_pitch
#define ROW(name, index) (name + name##_at + (index) * name##_pitch)

// This lane's share of a dot product. The last one to three elements are read singly: what follows a row may be NaN.
float lane_share(__global const stored *a, __global const stored *b, const int length, const int lane)
{
    float4 sums = 0.0f;
    int x = 4 * lane;
    for (; x + 4 <= length; x += 4 * LANES)
        sums += load4(a, x) * load4(b, x);
    for (; x < length; x++)
        sums.s0 += load1(a, x) * load1(b, x);
    return (sums.s0 + sums.s1) + (sums.s2 + sums.s3);
}

#ifdef SUBGROUP_SIZE
__attribute__((intel_reqd_sub_group_size(SUBGROUP_SIZE)))
#endif
__attribute__((reqd_work_group_size(LANES, 1, 1)))
__kernel void lstm_gemv(const int H, const int I, const int has_hidden, const int has_bias,
                        ROWS(input), ROWS(weights), ROWS(hidden), ROWS(recurrent),
                        __global const stored *bias, const int bias_at,
                        __global stored *output, const int output_at, const int output_pitch)
{
    const int lane = get_local_id(0), row = get_global_id(1), b = get_global_id(2);
    float sum = lane_share(ROW(weights, row), ROW(input, b), I, lane);
    if (has_hidden)
        sum += lane_share(ROW(recurrent, row), ROW(hidden, b), H, lane);

#ifdef SUBGROUP_SIZE
    sum = sub_group_reduce_add(sum);
#else
    __local float shares[LANES];
    shares[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0)
        for (int other = 1; other < LANES; other++)
            sum += shares[other];
#endif

    if (lane == 0 && row < 4 * H)
        store1(ROW(output, b), row, has_bias ? sum + load1(bias + bias_at, row) : sum);
}
