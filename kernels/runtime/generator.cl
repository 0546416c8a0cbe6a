// Lays a tensor out between guard bands, and later finds what has changed there. generator.py packs the arguments.
// A work item takes 16 places of the buffer. Places count elements, from the start of the first band.

#define FIRST_PLACE layout.s0
#define REACH layout.s1  // From the first element to the last, with the gaps.
#define ITEMS layout.s2
#define BYTES_EACH layout.s3
#define POISON layout.s4
#define IS_DRAWN layout.s5
#define IS_INPUT layout.s6

#define LANES (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

// `gaps` has up to four periods, from the longest. In each, only so many places from its start are used.
int16 is_element(uint16 place, const uint reach, const uint8 gaps)
{
    int16 inside = place < reach;
#define WITHIN(period, used) if (period) { place %= period; inside &= place < used; }
    WITHIN(gaps.s0, gaps.s1) WITHIN(gaps.s2, gaps.s3) WITHIN(gaps.s4, gaps.s5) WITHIN(gaps.s6, gaps.s7)
    return inside;
}

// `codes` holds the fields of RandomCodes, in their order.
uint16 drawn(const uint16 place, const uint8 codes)
{
    uint16 bits = place * 0x9E3779B1u + codes.s0;
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAADu) ^ codes.s1;
    bits = (bits ^ (bits >> 15)) * 0x735A2D97u;
    bits ^= bits >> 15;
    const uint16 code = (codes.s2 + codes.s4 * mul_hi(bits, (uint16)codes.s3)) | ((bits & 1u) * codes.s5);
    return select((uint16)codes.s7, code, ((bits >> 1) & 0xFFFFu) < codes.s6);
}

#define EXPECT_CONTENT                                                                             \
    const size_t item = get_global_id(0);                                                          \
    if (item >= ITEMS)                                                                             \
        return;                                                                                    \
    const uint16 place = (uint)item * 16 - FIRST_PLACE + LANES;                                    \
    const int16 inside = is_element(place, REACH, gaps);                                           \
    uint16 content = POISON;                                                                       \
    if (IS_DRAWN && any(inside))                                                                   \
        content = select(content, drawn(place, codes) & (0xFFFFFFFFu >> (32 - 8 * BYTES_EACH)), inside)

__kernel void lay_out(__global uchar *buffer, const uint8 layout, const uint8 gaps, const uint8 codes)
{
    EXPECT_CONTENT;
    if (BYTES_EACH == 1)
        vstore16(convert_uchar16(content), item, buffer);
    else if (BYTES_EACH == 2)
        vstore16(convert_ushort16(content), item, (__global ushort *)buffer);
    else
        vstore16(content, item, (__global uint *)buffer);
}

// It adds the number of changed places to changes[0], and lowers changes[1] to the first of them.
__kernel void inspect(__global const uchar *buffer, const uint8 layout, const uint8 gaps, const uint8 codes,
                      __global uint *changes)
{
    EXPECT_CONTENT;
    const uint16 found = BYTES_EACH == 1   ? convert_uint16(vload16(item, buffer))
                         : BYTES_EACH == 2 ? convert_uint16(vload16(item, (__global const ushort *)buffer))
                                           : vload16(item, (__global const uint *)buffer);
    const int16 changed = (found != content) & (IS_INPUT ? (int16)-1 : ~inside);
    if (!any(changed))
        return;
    int lanes[16];
    vstore16(changed, 0, lanes);
    for (int lane = 0; lane < 16; lane++) {
        if (lanes[lane]) {
            atomic_inc(changes);
            atomic_min(changes + 1, (uint)item * 16 + lane);
        }
    }
}
