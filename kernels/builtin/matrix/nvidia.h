// NVIDIA's tensor cores, from compute capability 8.0 on, through inline PTX. It follows unit.h.

#define WARP 32

typedef uint4 fragment;
typedef uint8 block;  // The bits of f32 or s32.

#define ADDRESS(pointer) ((uint)(size_t)(pointer))  // Of local memory.

static inline void copy_piece(__local uint4 *to, __global const factor *from, const bool exists)
{
    __asm__ volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 :: "r"(ADDRESS(to)), "l"(from), "r"(exists ? 16 : 0) : "memory");
}

static inline void end_copies(void)
{
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

#define AWAIT_COPIES(left) __asm__ volatile("cp.async.wait_group %0;" :: "n"(left) : "memory")

#define LOAD_QUARTERS(how)                                                          \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "r"(ADDRESS(line)) : "memory")

// Each 8 lanes name the lines of a quarter. Those of a go down first, and those of b along the depth first.
static inline fragment load_fragment(__local const uint4 *slice, const uint pitch, const bool deep, const uint first,
                                     const uint step, const bool is_a)
{
    const uint lane = (uint)get_local_id(0) % WARP, low = lane / 8 % 2, high = lane / 16;
    const uint outer = is_a ? low : high, inner = is_a ? high : low;
    __local const uint4 *line = deep ? slice + first * pitch + piece_at(8 * outer + lane % 8, 2 * step + inner, pitch)
                                     : slice + 16 * step * pitch + piece_at(8 * inner + lane % 8, first / 8 + outer, pitch);
    uint w[4];
    if (deep)
        LOAD_QUARTERS("");
    else
        LOAD_QUARTERS(".trans");
#if FACTOR_BYTES == 4
    EACH(i, 4) __asm__("cvt.rna.tf32.f32 %0, %0;" : "+r"(w[i]));
#endif
    return (uint4)(w[0], w[1], w[2], w[3]);
}

#define MMA(form)                                                                                                  \
    __asm__ volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])                                                  \
                 : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b.s0), "r"(b.s1))

// For 8 columns.
static inline uint4 multiply_half(const uint4 sums, const uint4 a, const uint2 b)
{
    uint w[4] = {sums.s0, sums.s1, sums.s2, sums.s3};
#if FACTOR_BYTES == 4
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
#elif FACTOR_BYTES == 2
    if (A_TYPE == TYPE_F16)
        MMA("m16n8k16.row.col.f32.f16.f16.f32");
    else
        MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
#else
    if (A_TYPE == TYPE_S8 && B_TYPE == TYPE_S8)
        MMA("m16n8k32.row.col.s32.s8.s8.s32");
    else if (A_TYPE == TYPE_S8)
        MMA("m16n8k32.row.col.s32.s8.u8.s32");
    else if (B_TYPE == TYPE_S8)
        MMA("m16n8k32.row.col.s32.u8.s8.s32");
    else
        MMA("m16n8k32.row.col.s32.u8.u8.s32");
#endif
    return (uint4)(w[0], w[1], w[2], w[3]);
}

static inline block multiply(const block sums, const fragment a, const fragment b)
{
    return (uint8)(multiply_half(sums.lo, a, b.lo), multiply_half(sums.hi, a, b.hi));
}

// A lane has two adjacent sums of each quarter.
static inline void store_block(__local uint *to, const uint pitch, const block sums)
{
    const uint lane = (uint)get_local_id(0) % WARP;
    __local uint2 *own = (__local uint2 *)(to + lane / 4 * pitch) + lane % 4;
    own[0] = sums.s01, own[4 * pitch] = sums.s23, own[4] = sums.s45, own[4 * pitch + 4] = sums.s67;
}
