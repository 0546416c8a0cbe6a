// Matrix units in plain OpenCL C, so that any device can test the tiling and the bound. It follows unit.h.
//
// It gives the bits that an H100 does. The terms of a step and the sum so far are cut off below one place, which
// follows from the largest of their exponents. They are then added exactly, and the total is cut off to f32.

#define WARP 32
#define EXTRA_BITS 2  // That the terms keep beyond those of f32.

// A lane computes 4 rows by 2 columns of a block, and keeps all the factors of those.
typedef struct { factor lines[4][IN_STEP]; } fragment;
typedef uint8 block;  // The bits of f32 or s32.

static inline uint first_of_lane(const bool is_a)
{
    const uint lane = (uint)get_local_id(0) % WARP;
    return is_a ? lane / 8 * 4 : lane % 8 * 2;
}

static inline void copy_piece(__local uint4 *to, __global const factor *from, const bool exists)
{
    *to = exists ? *(__global const uint4 *)from : 0;
}

static inline void end_copies(void) {}

#define AWAIT_COPIES(left)

__attribute__((noinline))
static fragment load_fragment(__local const uint4 *slice, const uint pitch, const bool deep, const uint first,
                              const uint step, const bool is_a)
{
    fragment own;
    for (uint i = 0; i < (is_a ? 4 : 2); i++)
        for (uint k = 0; k < IN_STEP; k++) {
            const uint outer = first + first_of_lane(is_a) + i, term = step * IN_STEP + k;
            const uint line = deep ? outer : term, along = deep ? term : outer;
            own.lines[i][k] = ((__local const factor *)(slice + piece_at(line, along / IN_PIECE, pitch)))[along % IN_PIECE];
        }
    return own;
}

// To nearest, with ties away from zero. The carry must not turn a NaN into something else.
static inline uint to_tf32(const uint bits)
{
    return isnan(as_float(bits)) ? 0x7FC00000 : (bits + 0x1000) & 0xFFFFE000;
}

static inline float decoded(const factor bits, const int type)
{
    switch (type) {
    case TYPE_S8:   return (char)bits;
    case TYPE_U8:   return bits;
    case TYPE_F16:  return vload_half(0, (const half *)&bits);
    case TYPE_BF16: return bf16_to_float(bits);
    default:        return as_float(to_tf32(bits));
    }
}

// As it is stored, so that all subnormal numbers have the same one.
static inline int exponent_of(const float number)
{
    return max(ilogb(number), A_TYPE == TYPE_F16 ? -14 : -126);
}

// Every product is exact in f32. Its exponent is the sum of its factors', even where their product reaches 2.
__attribute__((noinline))
static uint add_step(const uint sum, const factor *a, const factor *b)
{
    float terms[IN_STEP], plain = IS_INTEGER ? 0.0f : as_float(sum);
    int largest = max(ilogb(plain), -149);
    for (int k = 0; k < IN_STEP; k++) {
        const float x = decoded(a[k], A_TYPE), y = decoded(b[k], B_TYPE);
        plain += terms[k] = x * y;
        if (isfinite(terms[k]) && terms[k] != 0.0f)
            largest = max(largest, exponent_of(x) + exponent_of(y));
    }
    if (IS_INTEGER)
        return sum + (int)plain;
    if (!isfinite(plain))
        return as_uint(plain);
    const int last_bit = largest - 23 - EXTRA_BITS;
    long total = ldexp(as_float(sum), -last_bit);
    for (int k = 0; k < IN_STEP; k++)
        total += (int)ldexp(terms[k], -last_bit);
    return as_uint(ldexp(convert_float_rtz(total), last_bit));
}

static inline block multiply(const block sums, const fragment a, const fragment b)
{
    uint own[8];
    vstore8(sums, 0, own);
    for (int i = 0; i < 8; i++)
        own[i] = add_step(own[i], a.lines[i / 2], b.lines[i % 2]);
    return vload8(0, own);
}

static inline void store_block(__local uint *to, const uint pitch, const block sums)
{
    __local uint2 *own = (__local uint2 *)(to + first_of_lane(true) * pitch + first_of_lane(false));
    own[0] = sums.s01, own[pitch / 2] = sums.s23, own[pitch] = sums.s45, own[3 * pitch / 2] = sums.s67;
}
