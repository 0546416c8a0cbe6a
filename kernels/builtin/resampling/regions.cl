// From dense planes of the size `in` to those of the size `out`, with a work item for each output. Pairs are (h, w).
// Oclgrind's max() misreads a scalar beside a vector of integers, so limits are vectors too.

#define PIXEL(h, w) image[(h) * in.y + (w)]

// `fraction` is how far the place lies beyond `low`. At the far edge the last pixel repeats.
float bilinear(__global const float *image, const int2 in, int2 low, const float2 fraction)
{
    const int2 high = min(low + 1, in - 1);
    low = min(low, in - 1);
    const float top = PIXEL(low.x, low.y) * (1.0f - fraction.y) + PIXEL(low.x, high.y) * fraction.y;
    const float bottom = PIXEL(high.x, low.y) * (1.0f - fraction.y) + PIXEL(high.x, high.y) * fraction.y;
    return top * (1.0f - fraction.x) + bottom * fraction.x;
}

float bin_maximum(__global const float *image, const int2 in, const float2 start, const float2 end,
                  const int2 bin, const int2 bins)
{
    const int2 corner = convert_int2(round(start)), size = max(convert_int2(round(end)) - corner + 1, (int2)1);
    const int2 first = clamp(corner + bin * size / bins, (int2)0, in);
    const int2 stop = clamp(corner + ((bin + 1) * size + bins - 1) / bins, (int2)0, in);
    float result = all(first < stop) ? -INFINITY : 0.0f;
    for (int h = first.x; h < stop.x; h++)
        for (int w = first.y; w < stop.y; w++)
            result = fmax(result, PIXEL(h, w));
    return result;
}

float bin_mean(__global const float *image, const int2 in, const float2 start, const float2 end,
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
            sum += bilinear(image, in, convert_int2(floor(at)), at - floor(at));
        }
    return sum / (samples.x * samples.y);
}

// Each entry of `images` must lie within the batch.
__kernel void regions(const int count, const int channels, const int in_h, const int in_w, const int out_h,
                      const int out_w, const int takes_maximum, const int h_samples, const int w_samples,
                      const float h_ratio, const float w_ratio, __global const float *src,
                      __global const float *boxes, __global const int *images, __global float *dst)
{
    EACH_OF(count);
    const int2 in = (int2)(in_h, in_w), out = (int2)(out_h, out_w), place = (int2)(i / out_w % out_h, i % out_w);
    const int plane = i / out_w / out_h;
    const int n = plane / channels;
    __global const float *image = src + (images[n] * channels + plane % channels) * in_h * in_w;
    const float4 box = vload4(n, boxes);
    const float2 ratio = (float2)(h_ratio, w_ratio), start = box.yx / ratio, end = box.wz / ratio;
    dst[i] = takes_maximum ? bin_maximum(image, in, start, end, place, out)
                           : bin_mean(image, in, start, end, place, out, (int2)(h_samples, w_samples));
}
