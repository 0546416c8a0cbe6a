// The table has the input, the output, the window (taps, strides, pads and dilations along d, h and w),
// and for a convolution the filter.

// In the order of Pool, in descriptors/windows.py.
enum { MAXIMUM, MEAN, ROOT_MEAN_SQUARE };

#define READ_GEOMETRY                                                                  \
    const Image in = image_at(table), out = image_at(table + IMAGE_ENTRIES);           \
    __global const int *window = table + 2 * IMAGE_ENTRIES;                            \
    const int3 taps = vload3(0, window), stride = vload3(1, window);                   \
    const int3 pad = vload3(2, window), dilation = vload3(3, window);                  \
    LOCATE_IN(out)

__kernel void convolve(const int count, const int groups, const int transposed, const int has_bias,
                       const float low, const float high, __global const int *table,
                       SOURCE(src), SOURCE(weights), SOURCE(bias), TARGET(dst))
{
    EACH_OF(count);
    READ_GEOMETRY;
    const Image filter = image_at(window + 12);
    const int first_channel = c / (out.c / groups) * filter.c;
    float sum = 0.0f;
    for (int d = 0; d < taps.x; d++)
        for (int h = 0; h < taps.y; h++)
            for (int w = 0; w < taps.z; w++) {
                const int3 tap = (int3)(d, h, w);
                int3 from = place * stride + tap * dilation - pad;
                if (transposed) {
                    const int3 spread = place + pad - tap * dilation;
                    if (any(spread % stride != 0))
                        continue;
                    from = spread / stride;
                }
                if (any(from < 0) || any(from >= in.space))
                    continue;
                const int x_at = offset_in(in, n, first_channel, from), w_at = offset_in(filter, c, 0, tap);
                for (int k = 0; k < filter.c; k++)
                    sum += DECODE(src, x_at + k * in.c_stride) * DECODE(weights, w_at + k * filter.c_stride);
            }
    ENCODE(dst, i, limited(has_bias ? sum + DECODE(bias, c) : sum, low, high));
}

__kernel void pool(const int count, const int kind, const float low, const float high,
                   __global const int *table, SOURCE(src), TARGET(dst))
{
    EACH_OF(count);
    READ_GEOMETRY;
    // The taps that land inside the input. Oclgrind's max() misreads a scalar beside a vector of integers.
    const int3 corner = place * stride - pad;
    const int3 first = (max(-corner, (int3)0) + dilation - 1) / dilation;
    const int3 end = min(taps, (in.space - corner + dilation - 1) / dilation);
    const int3 extent = end - first;
    const int step = dilation.z * in.strides.z;

    float result = kind == MAXIMUM ? -INFINITY : 0.0f;
    for (int d = first.x; d < end.x; d++)
        for (int h = first.y; h < end.y; h++) {
            const int row = offset_in(in, n, c, corner + (int3)(d, h, first.z) * dilation);
            float part = kind == MAXIMUM ? -INFINITY : 0.0f;
            for (int w = 0; w < extent.z; w++) {
                const float x = DECODE(src, row + w * step);
                part = kind == MAXIMUM ? (x > part ? x : part) : part + (kind == MEAN ? x : x * x);
            }
            result = kind == MAXIMUM ? fmax(result, part) : result + part;
        }
    if (kind != MAXIMUM)
        result /= extent.x * extent.y * extent.z;
    ENCODE(dst, i, limited(kind == ROOT_MEAN_SQUARE ? sqrt(result) : result, low, high));
}
