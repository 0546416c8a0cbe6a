// What the general kernels share: the type that they compute in, and every storage type.
// It follows codec.h. With -D DOUBLE they compute in f64.

#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#define REAL(literal) literal
#else
typedef float real;
#define REAL(literal) literal##f
#endif

// An embedded device may lack 64-bit integers, and must still build the other kernels of a file.
#if !defined(__EMBEDDED_PROFILE__) || defined(cles_khr_int64)
#define HAS_LONG
#endif

// Opens a kernel that has a work item for each of `count` things. Defines i.
#define EACH_OF(count)              \
    const int i = get_global_id(0); \
    if (i >= (count))               \
        return

// OpenCL allows a quotient 2.5 ulp. One correction makes it exact wherever it can be, so that ties stay ties.
real quotient(const real a, const real b)
{
    const real rough = a / b, better = rough + fma(-rough, b, a) / b;
    return isfinite(better) ? better : rough;
}

// Likewise for a square root, which may be off by 3 ulp.
real square_root(const real x)
{
    const real rough = sqrt(x), better = rough + fma(-rough, rough, x) / (2 * rough);
    return isfinite(better) ? better : rough;
}

// An 8-bit float. Magnitudes from `beyond` up are infinity, if that is below 0x7F, and then NaN.
float f8_to_float(const uint code, const int digits, const int bias, const uint beyond)
{
    const uint magnitude = code & 0x7F;
    const float value = magnitude >= beyond ? (magnitude == beyond && beyond < 0x7F ? INFINITY : NAN)
                        : magnitude >> digits ? as_float((magnitude << (23 - digits)) + ((127 - bias) << 23))
                                              : magnitude * as_float((128 - bias - digits) << 23);
    return code & 0x80 ? -value : value;
}

// To nearest, ties to even.
uchar float_to_f8(const float value, const int digits, const int bias, const uint beyond)
{
    const uint bits = as_uint(fabs(value)), lost = 23 - digits;
    const uint normal = ((bits + (1 << (lost - 1)) - 1 + (bits >> lost & 1)) >> lost) - ((127 - bias) << digits);
    const uint subnormal = convert_uint_sat_rte(fabs(value) * as_float((126 + bias + digits) << 23));
    const uint magnitude = isnan(value) ? 0x7F : min(bits >> 23 > 127 - bias ? normal : subnormal, beyond);
    return (as_uint(value) >> 24 & 0x80) | magnitude;
}

#define E5M2 2, 15, 0x7C
#define E4M3 3, 7, 0x7F

real load_real(__global const uchar *data, const int type, const int index)
{
    switch (type) {
#ifdef DOUBLE
    case TYPE_F64: return ((__global const double *)data)[index];
#endif
    case TYPE_F8_E5M2: return f8_to_float(data[index], E5M2);
    case TYPE_F8_E4M3: return f8_to_float(data[index], E4M3);
    case TYPE_E8M0: return data[index] == 0xFF ? NAN : as_float(max((uint)data[index] << 23, 1u << 22));
    default: return load_stored(data, type, index);
    }
}

// For an integer type the value must be whole already.
void store_real(__global uchar *data, const int type, const int index, const real value)
{
    switch (type) {
#ifdef DOUBLE
    case TYPE_F64: ((__global double *)data)[index] = value; break;
#endif
    case TYPE_F8_E5M2: data[index] = float_to_f8(value, E5M2); break;
    case TYPE_F8_E4M3: data[index] = float_to_f8(value, E4M3); break;
    default: store_stored(data, type, index, value);
    }
}
