// Between src[outer, inputs, inner] and dst[outer, outputs, inner], with a work item for each element that is written.
// A place among the inputs is a whole number of small steps, so that none lands on the wrong side of a pixel's edge.

#ifdef HAS_LONG
#define AXIS const int inputs, const int outputs, const int inner, const int is_linear, const int align_corners, \
             const int half_pixel
#define STEPS_IN_PIXEL (2 * (long)max(outputs - align_corners, 1))
#define PLACE_OF(output) place_of_output(output, inputs, outputs, inner, is_linear, align_corners, half_pixel)

long place_of_output(const int output, AXIS)
{
    const long pixel = STEPS_IN_PIXEL, place = (2 * (long)output + half_pixel) * (inputs - align_corners);
    const long sampled = is_linear ? place - half_pixel * pixel / 2 : (place + align_corners * pixel / 2) / pixel * pixel;
    return clamp(sampled, 0L, (inputs - 1) * pixel);
}

__kernel void resample(const int count, AXIS, __global const real *src, __global real *dst)
{
    EACH_OF(count);
    const long pixel = STEPS_IN_PIXEL, place = PLACE_OF(i / inner % outputs), beyond = place % pixel;
    const int low = (i / inner / outputs * inputs + place / pixel) * inner + i % inner;
    const real fraction = quotient(beyond, pixel);
    dst[i] = beyond ? src[low] * (1 - fraction) + src[low + inner] * fraction : src[low];
}

__kernel void resample_backward(const int count, AXIS, __global const real *diff_dst, __global real *diff_src)
{
    EACH_OF(count);
    const long pixel = STEPS_IN_PIXEL, own = i / inner % inputs * pixel;
    // Places never fall, so the first output that is less than a pixel away can be found by halving.
    int first = 0;
    for (int end = outputs; first < end;) {
        const int middle = first + (end - first) / 2;
        if (PLACE_OF(middle) > own - pixel)
            end = middle;
        else
            first = middle + 1;
    }
    real total = 0;
    for (int output = first; output < outputs && PLACE_OF(output) < own + pixel; output++) {
        const real weight = quotient(pixel - abs(PLACE_OF(output) - own), pixel);
        total += weight * diff_dst[(i / inner / inputs * outputs + output) * inner + i % inner];
    }
    diff_src[i] = total;
}
#endif
