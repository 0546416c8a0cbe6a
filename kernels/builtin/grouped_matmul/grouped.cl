// Grouped products of dense arrays, with a work item for each element that is written. It follows search.h.
// `ends` has the running totals of the groups' lengths.

#define BUNCH 64  // As in contract.cl.

real dot_product(__global const real *row, __global const real *column, const int step, const int first, const int end)
{
    real total = 0;
    for (int start = first; start < end; start += BUNCH) {
        real bunch = 0;
        for (int k = start; k < min(start + BUNCH, end); k++)
            bunch += row[k] * column[k * step];
        total += bunch;
    }
    return total;
}

#define PRODUCT const int count, const int groups, const int rows, const int columns, const int depth, \
                __global const int *ends, __global const real *a, __global const real *b, __global real *c

__kernel void grouped_rows(PRODUCT)
{
    EACH_OF(count);
    const int row = i / columns, group = count_up_to(ends, groups, row);
    c[i] = dot_product(a + row * depth, b + group * depth * columns + i % columns, columns, 0, depth);
}

__kernel void grouped_terms(PRODUCT)
{
    EACH_OF(count);
    const int row = i / columns % rows, group = i / columns / rows;
    c[i] = dot_product(a + row * depth, b + i % columns, columns, group ? ends[group - 1] : 0, ends[group]);
}

// Gives each row that of its group.
__kernel void spread_groups(const int count, const int groups, const int columns, __global const int *ends,
                            __global const real *by_group, __global real *by_row)
{
    EACH_OF(count);
    by_row[i] = by_group[count_up_to(ends, groups, i / columns) * columns + i % columns];
}
