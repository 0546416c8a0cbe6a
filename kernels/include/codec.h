// Storage types as run-time arguments, so that one program serves them all.

// In the order of DataType and Rounding, in descriptors/tensor.py.
enum { TYPE_F32, TYPE_S32, TYPE_S8, TYPE_U8, TYPE_F16, TYPE_BF16, TYPE_S16, TYPE_U16, TYPE_BOOL,
       TYPE_F64, TYPE_F8_E5M2, TYPE_F8_E4M3, TYPE_E8M0 };
enum { ROUND_NEAREST_EVEN, ROUND_DOWN };

float bf16_to_float(const ushort bits)
{
    return as_float((uint)bits << 16);
}

// To nearest, ties to even. The carry must not turn a NaN into something else.
ushort float_to_bf16(const float value)
{
    const uint bits = as_uint(value);
    return isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// The stored number, before any scale or zero point.
float load_stored(__global const uchar *data, const int type, const int index)
{
    switch (type) {
    case TYPE_S32: return ((__global const int *)data)[index];
    case TYPE_S8:  return ((__global const char *)data)[index];
    case TYPE_U8:  return data[index];
    case TYPE_F16: return vload_half(index, (__global const half *)data);
    case TYPE_BF16: return bf16_to_float(((__global const ushort *)data)[index]);
    case TYPE_S16: return ((__global const short *)data)[index];
    case TYPE_U16: return ((__global const ushort *)data)[index];
    case TYPE_BOOL: return data[index] != 0;
    default:       return ((__global const float *)data)[index];
    }
}

// For an integer type the value must be whole already. It saturates.
void store_stored(__global uchar *data, const int type, const int index, const float value)
{
    switch (type) {
    case TYPE_S32: ((__global int *)data)[index] = convert_int_sat(value); break;
    case TYPE_S8:  ((__global char *)data)[index] = convert_char_sat(value); break;
    case TYPE_U8:  data[index] = convert_uchar_sat(value); break;
    case TYPE_F16: vstore_half_rte(value, index, (__global half *)data); break;
    case TYPE_BF16: ((__global ushort *)data)[index] = float_to_bf16(value); break;
    case TYPE_S16: ((__global short *)data)[index] = convert_short_sat(value); break;
    case TYPE_U16: ((__global ushort *)data)[index] = convert_ushort_sat(value); break;
    case TYPE_BOOL: data[index] = value != 0.0f; break;
    default:       ((__global float *)data)[index] = value;
    }
}

float quantize(const float value, const float scale, const int zero, const int rounding)
{
    const float scaled = scale * value;
    return (rounding == ROUND_DOWN ? floor(scaled) : rint(scaled)) + zero;
}

float dequantize(const float stored, const float scale, const int zero)
{
    return (stored - zero) / scale;
}
