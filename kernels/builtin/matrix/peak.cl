// Products on matrix units, and nothing else in the loop. It follows product.h, unit.h and a vendor's header.
//
// dst = src + 8 * `steps`: each step adds 16 products of 1 and 1/2 to every sum. A warp has BLOCKS independent blocks.

#define BLOCKS 8  // As in peak.py, and so is the next.
#define ITEMS (4 * WARP)

__attribute__((reqd_work_group_size(ITEMS, 1, 1)))
__kernel void matrix_peak(const int elements, const int steps, __global const float *src, __global float *dst)
{
    __local uint4 factors[2][32];
    __local uint strips[ITEMS / WARP][16 * 16] __attribute__((aligned(16)));
    const uint item = get_local_id(0), warp = item / WARP;
    if (item < 64)
        factors[item / 32][item % 32] = item < 32 ? 0x3C003C00 : 0x38003800;
    barrier(CLK_LOCAL_MEM_FENCE);
    const fragment ones = load_fragment(factors[0], 2, true, 0, 0, true);
    const fragment halves = load_fragment(factors[1], 2, true, 0, 0, false);

    // Blocks that began alike could be computed as one.
    block sums[BLOCKS];
    EACH(i, BLOCKS) sums[i] = as_uint((float)i);
    for (int done = 0; done < steps; done++)
        EACH(i, BLOCKS) sums[i] = multiply(sums[i], ones, halves);

    EACH(i, BLOCKS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        store_block(strips[warp], 16, sums[i]);
        barrier(CLK_LOCAL_MEM_FENCE);
        const int first = ((int)get_global_id(0) / WARP * BLOCKS + i) * 16 * 16;
        for (int n = item % WARP; n < 16 * 16 && first < elements; n += WARP)
            dst[first + n] = src[first + n] + (as_float(strips[warp][n]) - i);
    }
}
