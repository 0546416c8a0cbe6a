// A work item for each output. The table has the input and the output. Pairs are (h, w).
// Oclgrind's max() misreads a scalar beside a vector of integers, so limits are vectors too.

#define PIXEL(at) DECODE(src, offset_in(in, n, c, (int3)(0, at)))

// `fraction` is how far the place lies beyond `low`. At the far edge the last pixel repeats.
float bilinear(const Image in, SOURCE(src), const int n, const int c, int2 low, const float2 fraction)
{
    const int2 last = in.space.yz - 1, high = min(low + 1, last);
    low = min(low, last);
    const int2 right = (int2)(low.x, high.y), below = (int2)(high.x, low.y);
    const float top = PIXEL(low) * (1.0f - fraction.y) + PIXEL(right) * fraction.y;
    const float bottom = PIXEL(below) * (1.0f - fraction.y) + PIXEL(high) * fraction.y;
    return top * (1.0f - fraction.x) + bottom * fraction.x;
}

// Places are fractions of whole numbers, so that none lands on the wrong side of a pixel's edge.
__kernel void resize(const int count, const int is_bilinear, const int align_corners, const int half_pixel,
                     __global const int *table, SOURCE(src), TARGET(dst))
{
    EACH_OF(count);
    const Image in = image_at(table), out = image_at(table + IMAGE_ENTRIES);
    LOCATE_IN(out);
    const long2 span = convert_long2(in.space.yz - align_corners);
    const long2 parts = convert_long2(max(out.space.yz - align_corners, (int2)1));
    long2 above = (2 * convert_long2(place.yz) + half_pixel) * span;  // The place is above / (2 * parts).
    if (is_bilinear) {
        above = max(above - half_pixel * parts, (long2)0);
        const float2 fraction = convert_float2(above % (2 * parts)) / convert_float2(2 * parts);
        ENCODE(dst, i, bilinear(in, PASS(src), n, c, convert_int2(above / (2 * parts)), fraction));
    } else {
        const int2 nearest = min(convert_int2((above + align_corners * parts) / (2 * parts)), in.space.yz - 1);
        ENCODE(dst, i, PIXEL(nearest));
    }
}

float bin_maximum(const Image in, SOURCE(src), const int n, const int c, const float2 start, const float2 end,
                  const int2 bin, const int2 bins)
{
    const int2 corner = convert_int2(round(start)), size = max(convert_int2(round(end)) - corner + 1, (int2)1);
    const int2 first = clamp(corner + bin * size / bins, (int2)0, in.space.yz);
    const int2 stop = clamp(corner + ((bin + 1) * size + bins - 1) / bins, (int2)0, in.space.yz);
    float result = all(first < stop) ? -INFINITY : 0.0f;
    for (int h = first.x; h < stop.x; h++)
        for (int w = first.y; w < stop.y; w++)
            result = fmax(result, PIXEL((int2)(h, w)));
    return result;
}

float bin_mean(const Image in, SOURCE(src), const int n, const int c, const float2 start, const float2 end,
               const int2 bin, const int2 bins, int2 samples)
{
    const float2 size = fmax(end - start, 1.0f);
    // ceil(size / bins), with no division of floats, which a device may round up past a whole number.
    samples = select(samples, (convert_int2(ceil(size)) + bins - 1) / bins, samples == 0);
    const float2 step = size / convert_float2(bins * samples);
    float sum = 0.0f;
    for (int h = 0; h < samples.x; h++)
        for (int w = 0; w < samples.y; w++) {
            const float2 at = fmax(start + step * (convert_float2(bin * samples + (int2)(h, w)) + 0.5f), 0.0f);
            sum += bilinear(in, PASS(src), n, c, convert_int2(floor(at)), at - floor(at));
        }
    return sum / (samples.x * samples.y);
}

// Each entry of `images` must lie within the batch.
__kernel void regions(const int count, const int takes_maximum, const int h_samples, const int w_samples,
                      const float h_ratio, const float w_ratio, SOURCE(boxes), __global const int *images,
                      __global const int *table, SOURCE(src), TARGET(dst))
{
    EACH_OF(count);
    const Image in = image_at(table), out = image_at(table + IMAGE_ENTRIES);
    LOCATE_IN(out);
    const float2 ratio = (float2)(h_ratio, w_ratio);
    const float2 start = (float2)(DECODE(boxes, 4 * n + 1), DECODE(boxes, 4 * n)) / ratio;
    const float2 end = (float2)(DECODE(boxes, 4 * n + 3), DECODE(boxes, 4 * n + 2)) / ratio;
    const int2 samples = (int2)(h_samples, w_samples);
    ENCODE(dst, i, takes_maximum ? bin_maximum(in, PASS(src), images[n], c, start, end, place.yz, out.space.yz)
                                 : bin_mean(in, PASS(src), images[n], c, start, end, place.yz, out.space.yz, samples));
}
