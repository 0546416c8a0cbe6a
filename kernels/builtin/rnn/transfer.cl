// Moves numbers into, out of and within the workspace, with one work item for each element.

// The stored number, for a tensor of another type. `zero` is that of the value.
float converted(const float value, const int from, const int to, const float scale, const int zero,
                const int rounding)
{
    if (is_quantized(from) == is_quantized(to))
        return from == TYPE_S8 && to == TYPE_U8 ? value + 128.0f : value;  // gemm reads no s8 on the left.
    return is_quantized(to) ? quantize(value, scale, zero, rounding) : dequantize(value, scale, zero);
}

// A `twin_at` other than -1 names a second block of `src`, the other direction, to be added. Quantised
// values add with saturation, and their zero points add too.
__kernel void transfer(const int rows, const int columns,
                       __global const uchar *src, const int src_type, const int src_at, const int twin_at,
                       const int src_pitch, const int src_column_stride,
                       __global uchar *dst, const int dst_type, const int dst_at, const int dst_pitch,
                       const float scale, const int zero, const int rounding)
{
    if ((int)get_global_id(0) >= rows * columns)
        return;
    const int row = (int)get_global_id(0) / columns;
    const int column = (int)get_global_id(0) % columns;
    const int inside = row * src_pitch + column * src_column_stride;

    float value = load_stored(src, src_type, src_at + inside);
    if (twin_at >= 0) {
        value += load_stored(src, src_type, twin_at + inside);
        if (is_quantized(src_type))
            value = src_type == TYPE_U8 ? min(value, 255.0f) : clamp(value, -128.0f, 127.0f);
    }
    value = converted(value, src_type, dst_type, scale, twin_at >= 0 ? 2 * zero : zero, rounding);
    store_stored(dst, dst_type, dst_at + row * dst_pitch + column, value);
}
