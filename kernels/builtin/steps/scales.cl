// The exponent of each block's mx scale, from its largest magnitude. `top` is that of the result's highest number.
// The smallest scale is subnormal in f32, so a result is multiplied by its reciprocal.
__kernel void mx_scales(const int count, const int top, __global const real *largest, __global uchar *codes,
                        __global real *reciprocals)
{
    EACH_OF(count);
    const int exponent = clamp((int)(as_uint((float)largest[i]) >> 23) - 127 - top, -127, 126);
    codes[i] = exponent + 127;
    reciprocals[i] = as_float((127 - exponent) << 23);
}
