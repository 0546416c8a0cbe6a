// Philox4x32-10, as in "Parallel random numbers: as easy as 1, 2, 3" by Salmon, Moraes, Dror and Shaw.
uint4 philox(uint4 counter, uint2 key)
{
    const uint2 multipliers = (uint2)(0xD2511F53u, 0xCD9E8D57u), increments = (uint2)(0x9E3779B9u, 0xBB67AE85u);
    for (int round = 0; round < 10; round++, key += increments) {
        const uint2 high = mul_hi(multipliers, counter.even), low = multipliers * counter.even;
        counter = (uint4)(high.s1 ^ counter.s1 ^ key.s0, low.s1, high.s0 ^ counter.s3 ^ key.s1, low.s0);
    }
    return counter;
}

// A work item for each element. It gives 1 where the element is kept, and else 0.
__kernel void draw_kept(const int count, const int seed_low, const int seed_high, const int offset_low,
                        const int offset_high, const int threshold, __global real *kept)
{
    EACH_OF(count);
    const uint first = i & ~3;
    uint draw;
    if (offset_low || offset_high) {
        uint words[4];
        vstore4(philox((uint4)(offset_low, offset_high, first, 0), (uint2)(seed_low, seed_high)), 0, words);
        draw = words[i & 3];
    } else {
        draw = philox((uint4)(first, first + 1, first, first + 3), (uint2)seed_low).s2;
    }
    kept[i] = draw > (uint)threshold;
}
