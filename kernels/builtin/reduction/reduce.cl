// In the order of Statistic, in descriptors/reduction.py.
enum { REDUCE_SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_MUL, REDUCE_MEAN, REDUCE_ARGMAX, REDUCE_ARGMIN };

// A work item for each element of dst. Three index maps place its first term, the others from there, and itself.
#define SCAN const int count, const int statistic, const int terms, __global const int *maps, const int kept, \
             const int reduced, const int results
#define TERM(k) src[place_of(maps + kept, i) + place_of(maps + reduced, k)]

// Defines `best`: the position of the first extreme.
#define FIND_BEST                                                                  \
    const bool is_least = statistic == REDUCE_MIN || statistic == REDUCE_ARGMIN;   \
    int best = 0;                                                                  \
    for (int k = 1; k < terms; k++)                                                \
        best = (is_least ? TERM(k) < TERM(best) : TERM(k) > TERM(best)) ? k : best

__kernel void find_extreme(SCAN, __global const real *src, __global real *dst)
{
    EACH_OF(count);
    FIND_BEST;
    dst[place_of(maps + results, i)] = best;
}

#ifdef HAS_LONG
// A sum or a product wraps around. A mean is that of the whole sum, and is rounded toward zero.
__kernel void reduce_integers(SCAN, __global const int *src, __global int *dst)
{
    EACH_OF(count);
    long result = statistic == REDUCE_MUL;
    if (statistic == REDUCE_MUL) {
        for (int k = 0; k < terms; k++)
            result = (uint)result * (uint)TERM(k);
    } else if (statistic == REDUCE_SUM || statistic == REDUCE_MEAN) {
        for (int k = 0; k < terms; k++)
            result += TERM(k);
        result /= statistic == REDUCE_MEAN ? terms : 1;
    } else {
        FIND_BEST;
        result = statistic >= REDUCE_ARGMAX ? best : TERM(best);
    }
    dst[place_of(maps + results, i)] = as_int((uint)result);
}
#endif

// Keeps the order of the numbers, and gives every bit pattern a place, so that a NaN cannot leave a gap.
int order_key(__global const uchar *src, const int src_type, const int index)
{
    if (src_type == TYPE_S32)
        return ((__global const int *)src)[index];
    const int bits = as_int(load_stored(src, src_type, index));
    return bits < 0 ? -(bits & INT_MAX) : bits;
}

// A work item for each element of src, which counts those that go ahead of it.
__kernel void top_k(const int count, const int width, const int k, const int bytes, const int src_type,
                    __global const uchar *src, __global uchar *values, __global int *indices)
{
    EACH_OF(count);
    const int row = i / width, column = i % width, mine = order_key(src, src_type, i);
    int ahead = 0;
    for (int other = 0; other < width && ahead < k; other++) {
        const int theirs = order_key(src, src_type, row * width + other);
        ahead += theirs > mine || (theirs == mine && other < column);
    }
    if (ahead < k) {
        indices[row * k + ahead] = column;
        for (int byte = 0; byte < bytes; byte++)
            values[(size_t)(row * k + ahead) * bytes + byte] = src[(size_t)i * bytes + byte];
    }
}
