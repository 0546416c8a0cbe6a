// A work item for each element of dst. The table has a row for each axis: its size, and each operand's stride.

// In the order of Function, in descriptors/elementwise.py.
enum {
    COPY, NEGATE, ABS, NOT, ADD, SUBTRACT, MULTIPLY, DIVIDE, SQUARED_DIFFERENCE, MINIMUM, MAXIMUM,
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, AND, OR, SELECT,
    FLOOR, TRUNCATE, ROUND, ROUND_AWAY, EXP, LOG, SQRT, RSQRT, SIN, COS, TANH, LOGISTIC, HARD_SWISH,
    POWER, PRELU, ELU
};

// The functions that read the same for whole and for real numbers.
#define COMMON_CASES                                     \
    case NEGATE: return -a;                              \
    case ABS: return a < 0 ? -a : a;                     \
    case NOT: return a == 0;                             \
    case ADD: return a + b;                              \
    case SUBTRACT: return a - b;                         \
    case MULTIPLY: return a * b;                         \
    case SQUARED_DIFFERENCE: return (a - b) * (a - b);   \
    case MINIMUM: return b < a || b != b ? b : a;        \
    case MAXIMUM: return b > a || b != b ? b : a;        \
    case EQUAL: return a == b;                           \
    case NOT_EQUAL: return a != b;                       \
    case LESS: return a < b;                             \
    case LESS_EQUAL: return a <= b;                      \
    case AND: return a != 0 && b != 0;                   \
    case OR: return a != 0 || b != 0;                    \
    case SELECT: return a != 0 ? b : c;                  \
    default: return a

long whole(const int function, const long a, const long b, const long c)
{
    switch (function) {
    case DIVIDE: return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
    COMMON_CASES;
    }
}

float real(const int function, const float a, const float b, const float c)
{
    switch (function) {
    case DIVIDE: return a / b;
    case FLOOR: return floor(a);
    case TRUNCATE: return trunc(a);
    case ROUND: return rint(a);
    case ROUND_AWAY: return round(a);
    case EXP: return exp(a);
    case LOG: return log(a);
    case SQRT: return sqrt(a);
    case RSQRT: return rsqrt(a);
    case SIN: return sin(a);
    case COS: return cos(a);
    case TANH: return tanh(a);
    case LOGISTIC: return 1.0f / (1.0f + exp(-a));
    case HARD_SWISH: return a * limited(a + 3.0f, 0.0f, 6.0f) / 6.0f;
    case POWER: return pow(a, b);
    case PRELU: return a < 0.0f ? a * b : a;
    case ELU: return a < 0.0f ? b * expm1(a) : a;
    COMMON_CASES;
    }
}

#define WHOLE(name, index) (name##_type == TYPE_S32 ? ((__global const int *)name)[index] : name[index] != 0)

__kernel void map(const int count, const int function, const int is_whole, const int operands,
                  const float low, const float high, const int rank, __global const int *table,
                  SOURCE(a), SOURCE(b), SOURCE(c), TARGET(dst))
{
    EACH_OF(count);
    int3 at = 0;
    for (int axis = rank - 1, rest = i; axis >= 0; axis--) {
        const int4 row = vload4(axis, table);
        at += rest % row.s0 * row.s123;
        rest /= row.s0;
    }
    if (is_whole) {
        long result = whole(function, WHOLE(a, at.x), operands > 1 ? WHOLE(b, at.y) : 0,
                            operands > 2 ? WHOLE(c, at.z) : 0);
        result = result < low ? (long)low : result > high ? (long)high : result;
        if (dst_type == TYPE_S32)
            ((__global int *)dst)[i] = (int)result;
        else
            dst[i] = result != 0;
    } else {
        const float result = real(function, DECODE(a, at.x), operands > 1 ? DECODE(b, at.y) : 0.0f,
                                  operands > 2 ? DECODE(c, at.z) : 0.0f);
        ENCODE(dst, i, limited(result, low, high));
    }
}

__kernel void count_up(const int count, __global int *dst)
{
    EACH_OF(count);
    dst[i] = i;
}
