// Windows over dense images with three axes. A work item gives one element.

// In the order of PoolAlgorithm in descriptors/pooling.py, and of the fields of Window in descriptors/windows.py.
enum { POOL_MAX, MEAN_INSIDE, MEAN_WITH_PADDING };
typedef struct { int size, windows, taps, stride, pad, dilation; } Window;

#define READ_WINDOWS                                                     \
    __global const Window *axes = (__global const Window *)(table + at); \
    const Window d = axes[0], h = axes[1], w = axes[2]

// Over the positions inside the image that one window covers.
#define FOR_TAPS(position, axis, window)                                                                      \
    for (int tap = 0, position = (window) * axis.stride - axis.pad; tap < axis.taps;                          \
         tap++, position += axis.dilation)                                                                    \
        if (position >= 0 && position < axis.size)

// Over the windows that cover one position.
#define FOR_WINDOWS(window, axis, position)                                                                   \
    for (int reach = (position) + axis.pad, window = min(reach / axis.stride, axis.windows - 1);              \
         reach >= 0 && window >= 0 && reach - window * axis.stride < axis.taps * axis.dilation; window--)     \
        if ((reach - window * axis.stride) % axis.dilation == 0)

// `notes` is for the gradient: where the maximum lay in its image, or the mean's divisor.
// Without `has_src` only the divisors are of use.
__kernel void pool(const int count, __global const int *table, const int at, const int algorithm,
                   const float lowest, __global const real *src, const int has_src,
                   __global real *dst, __global int *notes)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    READ_WINDOWS;
    const int image = item / (d.windows * h.windows * w.windows) * d.size * h.size * w.size;
    real sum = 0, most = lowest;
    int inside = 0, winner = -1;
    FOR_TAPS(z, d, item / w.windows / h.windows % d.windows)
        FOR_TAPS(y, h, item / w.windows % h.windows)
            FOR_TAPS(x, w, item % w.windows) {
                const int place = (z * h.size + y) * w.size + x;
                const real value = has_src ? src[image + place] : 0;
                if (winner < 0 || value > most) {
                    most = value;
                    winner = place;
                }
                sum += value;
                inside++;
            }
    const int divisor = algorithm == MEAN_INSIDE ? max(inside, 1) : d.taps * h.taps * w.taps;
    dst[item] = algorithm == POOL_MAX ? most : quotient(sum, divisor);
    notes[item] = algorithm == POOL_MAX ? winner : divisor;
}

__kernel void unpool(const int count, __global const int *table, const int at, const int algorithm,
                     __global const real *diff_dst, __global const int *notes, __global real *diff_src)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    READ_WINDOWS;
    const int place = item % (d.size * h.size * w.size);
    const int image = item / (d.size * h.size * w.size) * d.windows * h.windows * w.windows;
    real sum = 0;
    FOR_WINDOWS(z, d, place / w.size / h.size)
        FOR_WINDOWS(y, h, place / w.size % h.size)
            FOR_WINDOWS(x, w, place % w.size) {
                const int window = image + (z * h.windows + y) * w.windows + x;
                if (algorithm != POOL_MAX)
                    sum += quotient(diff_dst[window], notes[window]);
                else if (notes[window] == place)
                    sum += diff_dst[window];
            }
    diff_src[item] = sum;
}

// For a strided convolution's gradient: sums what each tap hands back, from handed[image, tap, window].
__kernel void collect(const int count, __global const int *table, const int at, __global const real *handed,
                      __global real *diff_src)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    READ_WINDOWS;
    const int place = item % (d.size * h.size * w.size), image = item / (d.size * h.size * w.size);
    const int3 position = (int3)(place / w.size / h.size, place / w.size % h.size, place % w.size);
#define TAP(axis, position, window) (((position) + axis.pad - (window) * axis.stride) / axis.dilation)
    real sum = 0;
    FOR_WINDOWS(z, d, position.s0)
        FOR_WINDOWS(y, h, position.s1)
            FOR_WINDOWS(x, w, position.s2) {
                const int plane = (image * d.taps + TAP(d, position.s0, z)) * h.taps + TAP(h, position.s1, y);
                const int tap = plane * w.taps + TAP(w, position.s2, x);
                sum += handed[((tap * d.windows + z) * h.windows + y) * w.windows + x];
            }
    diff_src[item] = sum;
}
