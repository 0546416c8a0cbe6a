// Products of a sparse and a dense matrix. It follows search.h.

#define BUNCH 64  // As in contract.cl.
#define SPARSE const int stored, const int is_csr, __global const int *rows, __global const int *columns, \
               __global const real *values

// c[m, n] = sparse[m, k] x dense[k, n], with a work item for each element of c.
__kernel void sparse_times_dense(const int count, const int width, SPARSE, __global const real *dense, __global real *c)
{
    EACH_OF(count);
    const int row = i / width;
    const int first = is_csr ? rows[row] : count_up_to(rows, stored, row - 1);
    const int end = is_csr ? rows[row + 1] : count_up_to(rows, stored, row);
    real total = 0;
    for (int start = first; start < end; start += BUNCH) {
        real bunch = 0;
        for (int j = start; j < min(start + BUNCH, end); j++)
            bunch += values[j] * dense[columns[j] * width + i % width];
        total += bunch;
    }
    c[i] = total;
}

// parts[m, piece, n] = dense[m, k] x one piece of sparse[k, n]. A work item has such a row to itself.
__kernel void dense_times_sparse(const int count, const int width, const int depth, const int piece_length, SPARSE,
                                 __global const real *dense, __global real *parts)
{
    EACH_OF(count);
    const int pieces = (stored + piece_length - 1) / piece_length, first = i % pieces * piece_length;
    __global real *sums = parts + i * width;
    for (int n = 0; n < width; n++)
        sums[n] = 0;
    for (int j = first; j < min(first + piece_length, stored); j++) {
        const int k = is_csr ? count_up_to(rows + 1, depth, j) : rows[j];
        sums[columns[j]] += dense[i / pieces * depth + k] * values[j];
    }
}
