// Decoders and encoders: an operation is written once, in float, and these sit at its edges.
// Needs codec.h. descriptors/coded.py is the other side.

// A tensor whose real numbers are scale * (stored - zero).
#define CODED(qualifier, name) \
    __global qualifier uchar *name, const int name##_type, const float name##_scale, const int name##_zero
#define SOURCE(name) CODED(const, name)
#define TARGET(name) CODED(, name)
#define PASS(name) name, name##_type, name##_scale, name##_zero

#define DECODE(name, index) ((load_stored(name, name##_type, index) - name##_zero) * name##_scale)
#define ENCODE(name, index, value) encode(PASS(name), index, value)

// Halves go away from zero, before the zero point is added. Any number but 0 is true.
void encode(TARGET(data), const int index, const float value)
{
    const bool is_real = data_type == TYPE_F32 || data_type == TYPE_F16 || data_type == TYPE_BF16;
    store_stored(data, data_type, index,
                 is_real || data_type == TYPE_BOOL ? value : round(value / data_scale) + data_zero);
}

// Unlike clamp(), it lets a NaN through.
float limited(const float value, const float low, const float high)
{
    return value < low ? low : value > high ? high : value;
}

// Opens a kernel that has a work item for each of `count` things. Defines i.
#define EACH_OF(count)                   \
    const int i = get_global_id(0);      \
    if (i >= (count))                    \
        return
