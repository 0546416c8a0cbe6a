// The types of 4 bits. Two elements share a byte, and the one at the even place has its low bits.

#ifndef CLFARM_NIBBLES_H
#define CLFARM_NIBBLES_H

// Their numbers in DataType, in descriptors/tensor.py.
enum { TYPE_S4 = 16, TYPE_U4, TYPE_F4_E2M1 };

// Only the low four bits of `code` count.
float nibble_to_float(const uint code, const int type)
{
    if (type != TYPE_F4_E2M1)
        return type == TYPE_U4 ? (int)(code & 15) : (int)(code & 7) - (int)(code & 8);
    const float size = code & 6 ? as_float(((code & 7) + 252) << 22) : 0.5f * (code & 1);
    return code & 8 ? -size : size;
}

// It saturates. For an integer type the value must be whole already. In f4 a tie goes to the even code.
uint float_to_nibble(const float value, const int type)
{
    if (type != TYPE_F4_E2M1)
        return (int)(type == TYPE_U4 ? clamp(value, 0.0f, 15.0f) : clamp(value, -8.0f, 7.0f)) & 15;
    const float size = isnan(value) ? 6.0f : fmin(fabs(value), 6.0f);
    const float code = size < 2.0f ? rint(2.0f * size) : size < 4.0f ? rint(size) + 2.0f : rint(0.5f * size) + 4.0f;
    return (as_uint(value) >> 28 & 8) | (uint)code;
}

// The stored number, before any scale or zero point.
float load_nibble(__global const uchar *data, const int type, const int index)
{
    return nibble_to_float(data[index >> 1] >> (index & 1) * 4, type);
}

#endif
