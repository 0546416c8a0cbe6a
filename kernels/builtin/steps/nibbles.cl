// Between a buffer of 4-bit elements and an array of `real` with the same places. It follows nibbles.h.

__kernel void unpack(const int count, const int type, __global const uchar *tensor, __global real *numbers)
{
    EACH_OF(count);
    numbers[i] = load_nibble(tensor, type, i);
}

// A work item for each byte. The last one keeps its high bits if `places` is odd. It rounds to nearest.
__kernel void pack(const int count, const int places, const int type, __global const real *numbers,
                   __global uchar *tensor)
{
    EACH_OF(count);
#define WHOLE(x) (isnan(x) ? 0 : rint(x))
#define CODE(place) float_to_nibble(type == TYPE_F4_E2M1 ? numbers[place] : WHOLE(numbers[place]), type)
    tensor[i] = CODE(2 * i) | (2 * i + 1 < places ? CODE(2 * i + 1) << 4 : tensor[i] & 0xF0);
}
