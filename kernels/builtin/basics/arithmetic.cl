// Multiply-adds, and nothing else in the loop. -D VECTOR=floatN gives the width of the eight chains that a
// work item has: they are independent, so that none waits for its own result.

#define EACH_CHAIN(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define LOAD(n) VECTOR x##n = src[n * items + i];
#define DOUBLE(n) x##n = x##n * two + one;
#define HALVE(n) x##n = x##n * one_half + one_half;
#define STORE(n) dst[n * items + i] = x##n;

// The constants are arguments, or a compiler would fold the two steps into one. The hint is as in gemm.cl.
__attribute__((vec_type_hint(VECTOR)))
__kernel void arithmetic(const int items, const int rounds, const float two, const float one,
                         const float one_half, __global const VECTOR *src, __global VECTOR *dst)
{
    const int i = get_global_id(0);
    if (i >= items)
        return;
    EACH_CHAIN(LOAD)
    for (int done = 0; done < rounds; done++) {
        EACH_CHAIN(DOUBLE)
        EACH_CHAIN(HALVE)
    }
    EACH_CHAIN(STORE)
}
