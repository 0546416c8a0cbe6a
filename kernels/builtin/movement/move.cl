// A work item for each element that is written. `bytes` is the size of an element.

#define MOST_AXES 12  // As in descriptors/movement.py.

void copy(const int bytes, __global const uchar *src, const int from, __global uchar *dst, const int to)
{
    for (int byte = 0; byte < bytes; byte++)
        dst[(size_t)to * bytes + byte] = src[(size_t)from * bytes + byte];
}

// The table has (size, source axis, step) for each axis of dst, and then (size, origin) for each of src.
__kernel void move(const int count, const int bytes, const int dst_rank, const int src_rank,
                   __global const int *table, __global const uchar *src, __global const uchar *fill,
                   __global uchar *dst)
{
    EACH_OF(count);
    __global const int *src_axes = table + 3 * dst_rank;
    int place[MOST_AXES];
    for (int axis = 0; axis < src_rank; axis++)
        place[axis] = src_axes[2 * axis + 1];
    for (int axis = dst_rank - 1, rest = i; axis >= 0; axis--) {
        const int3 along = vload3(axis, table);
        place[along.s1] += rest % along.s0 * along.s2;
        rest /= along.s0;
    }
    int from = 0;
    for (int axis = 0; axis < src_rank; axis++) {
        if (place[axis] < 0 || place[axis] >= src_axes[2 * axis]) {
            copy(bytes, fill, 0, dst, i);
            return;
        }
        from = from * src_axes[2 * axis] + place[axis];
    }
    copy(bytes, src, from, dst, i);
}

// src is [outer, length, inner], and dst [outer, picks, inner].
__kernel void gather(const int count, const int bytes, const int length, const int inner, const int picks,
                     __global const uchar *src, __global const int *indices, __global uchar *dst)
{
    EACH_OF(count);
    const int index = indices[i / inner % picks];
    if (index >= 0 && index < length)
        copy(bytes, src, (i / inner / picks * length + index) * inner + i % inner, dst, i);
    else
        for (int byte = 0; byte < bytes; byte++)
            dst[(size_t)i * bytes + byte] = 0;
}
