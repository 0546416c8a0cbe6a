// A work group computes one tile of dst, from slices of src and wei that it stages in local memory.
//
// Tunables, with their values in kernels.toml:
//   GROUP   work items along each side of a group
//   WORK    elements along each side of one work item's share; they lie GROUP apart
//   DEPTH   terms that are staged at a time
// SRC_TYPE and WEI_TYPE are defined too, so that the inner loads do not branch.

#include "matmul.h"

#define TILE (GROUP * WORK)

__attribute__((reqd_work_group_size(GROUP, GROUP, 1)))
__kernel void matmul_tiled(ARGUMENTS, const int bias_type, const int dst_type)
{
    // The extra column keeps the transposing stores off one memory bank.
    __local float src_slice[DEPTH][TILE + 1], wei_slice[DEPTH][TILE];
    // No early return: with one ahead of the barriers, PoCL 7.1 loses the guards of the last stores.
    LOCATE_MATRICES;
    const int x = get_local_id(0), y = get_local_id(1);
    const int first_column = get_group_id(0) * TILE, first_row = get_group_id(1) * TILE;

    float sums[WORK][WORK] = {{0.0f}};
    for (int first_k = 0; first_k < K; first_k += DEPTH) {
        // What lies outside the matrices is staged as zero, and never read from them.
        for (int i = y * GROUP + x; i < DEPTH * TILE; i += GROUP * GROUP) {
            const int row = first_row + i / DEPTH, src_k = first_k + i % DEPTH;
            src_slice[i % DEPTH][i / DEPTH] =
                row < M && src_k < K ? load_stored(src, SRC_TYPE, AT(src, row, src_k)) : 0.0f;
            const int wei_k = first_k + i / TILE, column = first_column + i % TILE;
            wei_slice[i / TILE][i % TILE] =
                wei_k < K && column < N ? load_stored(wei, WEI_TYPE, AT(wei, wei_k, column)) : 0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            #pragma unroll
            for (int r = 0; r < WORK; r++) {
                #pragma unroll
                for (int c = 0; c < WORK; c++)
                    sums[r][c] += src_slice[k][y + r * GROUP] * wei_slice[k][x + c * GROUP];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    // Unrolled, the stores of every type would take most of the build's time.
    float results[WORK * WORK];
    #pragma unroll
    for (int i = 0; i < WORK * WORK; i++)
        results[i] = sums[i / WORK][i % WORK];
    #pragma unroll 1
    for (int i = 0; i < WORK * WORK; i++) {
        const int row = first_row + y + i / WORK * GROUP, column = first_column + x + i % WORK * GROUP;
        if (row < M && column < N) {
            const float addend = has_bias ? load_stored(bias, bias_type, AT(bias, row, column)) : 0.0f;
            store_stored(dst, dst_type, AT(dst, row, column), results[i] + addend);
        }
    }
}
