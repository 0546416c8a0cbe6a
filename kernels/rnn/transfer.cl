// Moves a block into or out of the workspace, with one work item for each element.
//
// It quantises or dequantises where the two types differ. A `twin_at` other than -1 names a second block
// of `src`, the other direction, to be added. Stored u8 values add with saturation, as do their zero points.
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
        if (src_type == TYPE_U8)
            value = min(value, 255.0f);
    }
    if (src_type == TYPE_F32 && dst_type != TYPE_F32)
        value = quantize(value, scale, zero, rounding);
    else if (src_type != TYPE_F32 && dst_type == TYPE_F32)
        value = dequantize(value, scale, twin_at >= 0 ? 2 * zero : zero);
    store_stored(dst, dst_type, dst_at + row * dst_pitch + column, value);
}
