// Elementwise operations in 32-bit integer arithmetic, which f32 could not hold. A work item gives one element.

// An s32 or bool tensor. Its index map starts at that place of `maps`.
#define TENSOR(qualifier, name) __global qualifier uchar *name, const int name##_type, const int name##_map
#define PLACE(name) place_of(maps + name##_map, i)
#define LOAD(name) (name##_type == TYPE_S32 ? ((__global const int *)name)[PLACE(name)] : name[PLACE(name)] != 0)

#ifdef HAS_LONG
// In 64 bits, since a signed overflow is undefined. The caller keeps the lower 32.
long applied(const int function, const long a)
{
    return function == NOT ? a == 0 : function == NEGATE || a < 0 ? -a : a;
}

long combined(const int operator, const long a, const long b, const long condition)
{
    switch (operator) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
    case MIN: return min(a, b);
    case MAX: return max(a, b);
    case GE: return a >= b;
    case GT: return a > b;
    case LE: return a <= b;
    case LT: return a < b;
    case EQ: return a == b;
    case NE: return a != b;
    case SELECT: return condition != 0 ? a : b;
    case AND: return a != 0 && b != 0;
    case OR: return a != 0 || b != 0;
    case SQUARED_DIFFERENCE: return (uint)(a - b) * (uint)(a - b);
    default: return a;
    }
}

// With `is_unary` the step is a function, and else an operator; SECOND copies a.
__kernel void map_integers(const int count, const int step, const int is_unary, const int low, const int high,
                           __global const int *maps, TENSOR(const, a), TENSOR(const, b), TENSOR(const, c),
                           TENSOR(, dst))
{
    EACH_OF(count);
    const long wide = is_unary ? applied(step, LOAD(a)) : combined(step, LOAD(a), LOAD(b), LOAD(c));
    const int result = clamp(as_int((uint)wide), low, high);
    if (dst_type == TYPE_S32)
        ((__global int *)dst)[PLACE(dst)] = result;
    else
        dst[PLACE(dst)] = result != 0;
}
#endif

__kernel void count_up(const int count, __global int *dst)
{
    EACH_OF(count);
    dst[i] = i;
}
