// Between tensors of any type and layout, and dense arrays of `real`.
//
// The arrays are rows of `length` elements. A row's elements lie `step` apart in the tensor, from where the
// index map puts the row. A work item takes RUN elements of one row.

#ifndef RUN
#define RUN 32  // As in builder.py.
#endif

#define ROWS const int rows, const int length, const int step, __global const int *maps, const int map
#define LOCATE_RUN                                                                       \
    const int pieces = (length + RUN - 1) / RUN, item = get_global_id(0);                \
    if (item >= rows * pieces)                                                           \
        return;                                                                          \
    const int row = item / pieces, skipped = item % pieces * RUN;                        \
    const int first = row * length + skipped, count = min(RUN, length - skipped);        \
    const int start = place_of(maps + map, row) + skipped * step

#define EACH(statement) for (int i = 0; i < count; i++) { statement; } break
#define EACH_PAIR(formula) EACH(const real a = left[first + i]; const real b = run[i]; out[first + i] = formula)

// out = left (operator) scale * (tensor - zero). `out` may be `left`. Only SELECT reads `condition`.
__kernel void combine(ROWS, __global real *out, __global const real *left, const int operator,
                      __global const uchar *tensor, const int type, const float scale, const float zero,
                      __global const real *condition)
{
    LOCATE_RUN;
    real run[RUN];
#define LOAD(type) EACH(run[i] = scale * (load_real(tensor, type, start + i * step) - zero))
    switch (type) {  // The common types get loops without a branch.
    case TYPE_F32: LOAD(TYPE_F32);
    case TYPE_BF16: LOAD(TYPE_BF16);
    case TYPE_S8: LOAD(TYPE_S8);
    case TYPE_U8: LOAD(TYPE_U8);
    default: LOAD(type);
    }
    switch (operator) {
    case SECOND: EACH(out[first + i] = run[i]);
    case ADD: EACH_PAIR(a + b);
    case SUB: EACH_PAIR(a - b);
    case MUL: EACH_PAIR(a * b);
    case DIV: EACH_PAIR(quotient(a, b));
    case MIN: EACH_PAIR(fmin(a, b));
    case MAX: EACH_PAIR(fmax(a, b));
    case PRELU: EACH_PAIR(a > 0 ? a : a * b);
    case SELECT: EACH_PAIR(condition[first + i] != 0 ? a : b);
    case AND: EACH_PAIR(a != 0 && b != 0);
    case OR: EACH_PAIR(a != 0 || b != 0);
    case SQUARED_DIFFERENCE: EACH_PAIR((a - b) * (a - b));
    case POWER: EACH_PAIR(pow(a, b));
    default:
        EACH_PAIR(a > b    ? operator == GT || operator == GE || operator == NE
                  : a < b  ? operator == LT || operator == LE || operator == NE
                  : a == b ? operator == EQ || operator == GE || operator == LE
                           : operator == NE);
    }
}

// In an integer type it saturates, and NaN becomes 0.
__kernel void store(ROWS, __global const real *values, __global uchar *tensor, const int type,
                    const int is_rounded, const int rounding)
{
    LOCATE_RUN;
    __global const real *run = values + first;
#define WHOLE(x) (isnan(x) ? 0 : rounding == ROUND_DOWN ? floor(x) : rint(x))
    switch (is_rounded ? -1 : type) {
    case -1: EACH(store_stored(tensor, type, start + i * step, WHOLE(run[i])));
    case TYPE_F32: EACH(store_real(tensor, TYPE_F32, start + i * step, run[i]));
    default: EACH(store_real(tensor, type, start + i * step, run[i]));
    }
}

// Zero has no bit set, in every type that is written.
__kernel void clear(const int elements, const int bytes_each, __global uchar *tensor)
{
    const size_t first = get_global_id(0) * RUN, last = min(first + RUN, (size_t)elements);
    for (size_t byte = first * bytes_each; byte < last * bytes_each; byte++)
        tensor[byte] = 0;
}
