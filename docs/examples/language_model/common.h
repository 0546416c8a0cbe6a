// What the kernels of this folder share. As in language-model runtimes, a tensor is a pointer and an offset
// in bytes, and its strides are in bytes too.
#pragma once

// With -DHALF=1 a `real` is stored as a half. Arithmetic is always in float, so no extension is needed.
#if HALF
typedef half real;
#define LOAD(pointer, index) vload_half(index, pointer)
#define STORE(pointer, index, value) vstore_half(value, index, pointer)
#else
typedef float real;
#define LOAD(pointer, index) (pointer)[index]
#define STORE(pointer, index, value) (pointer)[index] = (value)
#endif

#define AT(type, pointer, bytes) ((__global type *)((__global char *)(pointer) + (bytes)))

// The sum or the maximum over a work-group, whose size is a power of two. `partial` has a float for each item.
float group_reduce(const float own, const bool is_maximum, __local float *partial)
{
    const int item = get_local_id(0);
    partial[item] = own;
    for (int gap = get_local_size(0) / 2; gap > 0; gap /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < gap) {
            const float other = partial[item + gap];
            partial[item] = is_maximum ? fmax(partial[item], other) : partial[item] + other;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const float result = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}
