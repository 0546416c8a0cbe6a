// Copies one field of every block between the blocks and a dense array of that field. All count bytes.
// The work items are the field's bytes, the blocks of a row, and the rows.
__kernel void copy_field(__global uchar *blocks, const int first, const int block_size, const int row_stride,
                         __global uchar *field, const int into_blocks)
{
    const size_t byte = get_global_id(0), block = get_global_id(1), row = get_global_id(2);
    __global uchar *packed = blocks + first + row * row_stride + block * block_size + byte;
    __global uchar *dense = field + (row * get_global_size(1) + block) * get_global_size(0) + byte;
    if (into_blocks)
        *packed = *dense;
    else
        *dense = *packed;
}
