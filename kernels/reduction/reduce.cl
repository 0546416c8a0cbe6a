// In the order of Fold, in descriptors/reduction.py.
enum { SUM, MEAN, PRODUCT, MINIMUM, MAXIMUM, ARGMIN, ARGMAX };

// `axes` has a size and a stride for each.
int offset_of(int index, __global const int *axes, const int rank)
{
    int offset = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        offset += index % axes[2 * axis] * axes[2 * axis + 1];
        index /= axes[2 * axis];
    }
    return offset;
}

// Leaves `result`, of type `number`, and the position of the best element.
#define FOLD(number, read)                                                                      \
    number result = fold == PRODUCT;                                                            \
    int best = 0;                                                                               \
    for (int k = 0; k < terms; k++) {                                                           \
        const int at = first + offset_of(k, table + 2 * kept_rank, folded_rank);                \
        const number term = read;                                                               \
        if (fold == PRODUCT) {                                                                  \
            result *= term;                                                                     \
        } else if (fold == SUM || fold == MEAN) {                                               \
            result += term;                                                                     \
        } else if (k == 0 || (fold == MINIMUM || fold == ARGMIN ? term < result : term > result)) { \
            result = term;                                                                      \
            best = k;                                                                           \
        }                                                                                       \
    }                                                                                           \
    result = fold == MEAN ? result / terms : fold >= ARGMIN ? best : result

// A work item for each element of dst. The table has the kept axes, and then the folded ones.
__kernel void reduce(const int count, const int fold, const int is_whole, const int terms, const int kept_rank,
                     const int folded_rank, __global const int *table, SOURCE(src), TARGET(dst))
{
    EACH_OF(count);
    const int first = offset_of(i, table, kept_rank);
    if (is_whole) {
        FOLD(long, ((__global const int *)src)[at]);
        ((__global int *)dst)[i] = (int)result;
    } else {
        FOLD(float, DECODE(src, at));
        if (fold >= ARGMIN)
            ((__global int *)dst)[i] = best;
        else
            ENCODE(dst, i, result);
    }
}

// Keeps the order of the numbers, and gives every bit pattern a place, so that a NaN cannot leave a gap.
int order_key(SOURCE(src), const int index)
{
    if (src_type == TYPE_S32)
        return ((__global const int *)src)[index];
    const int bits = as_int(load_stored(src, src_type, index));
    return bits < 0 ? -(bits & INT_MAX) : bits;
}

// A work item for each element of src, which counts those that go ahead of it.
__kernel void top_k(const int count, const int width, const int k, const int bytes, SOURCE(src),
                    __global uchar *values, __global int *indices)
{
    EACH_OF(count);
    const int row = i / width, column = i % width, mine = order_key(PASS(src), i);
    int ahead = 0;
    for (int other = 0; other < width && ahead < k; other++) {
        const int theirs = order_key(PASS(src), row * width + other);
        ahead += theirs > mine || (theirs == mine && other < column);
    }
    if (ahead < k) {
        indices[row * k + ahead] = column;
        for (int byte = 0; byte < bytes; byte++)
            values[(size_t)(row * k + ahead) * bytes + byte] = src[(size_t)i * bytes + byte];
    }
}
