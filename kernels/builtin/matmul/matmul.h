// What the matmul kernels share: dst[M, N] = src[M, K] x wei[K, N] + bias, for matrix get_global_id(2) of a batch.

#include "codec.h"

// A matrix with any type and strides. A stride of 0 broadcasts.
#define MATRIX(qualifier, name) \
    __global qualifier uchar *name, const int name##_row_stride, const int name##_column_stride
#define AT(name, row, column) (name##_start + (row) * name##_row_stride + (column) * name##_column_stride)

#define ARGUMENTS                                                                              \
    const int M, const int N, const int K, const int has_bias, __global const int *batch_offsets, \
    MATRIX(const, src), MATRIX(const, wei), MATRIX(const, bias), MATRIX(, dst)

#define LOCATE_MATRICES                                                \
    const int4 starts = vload4(get_global_id(2), batch_offsets);       \
    const int src_start = starts.s0, wei_start = starts.s1, bias_start = starts.s2, dst_start = starts.s3
