// The constants are those that define Philox, TensorFlow's seeding of it, and FarmHash.

uint4 philox(uint4 counter, uint2 key)
{
    const uint2 factors = (uint2)(0xD2511F53u, 0xCD9E8D57u);
    for (int turn = 0; turn < 10; turn++) {
        const uint2 high = mul_hi(factors, counter.xz), low = factors * counter.xz;
        counter = (uint4)(high.y ^ counter.y ^ key.x, low.y, high.x ^ counter.w ^ key.y, low.x);
        key += (uint2)(0x9E3779B9u, 0xBB67AE85u);
    }
    return counter;
}

__kernel void uniform_numbers(const int count, __global const int *seeds, __global float *dst)
{
    EACH_OF(count);
    const int4 widened = (int4)(seeds[0], seeds[0] >> 31, seeds[1], seeds[1] >> 31);
    const uint4 mixed = philox(as_uint4(widened), (uint2)(0x3EC8F720u, 0x02461E29u));
    uint words[4];
    vstore4(philox((uint4)(i / 4, 0, mixed.zw), mixed.xy), 0, words);
    dst[i] = as_float(0x3F800000u | (words[i % 4] & 0x7FFFFFu)) - 1.0f;
}

#ifdef HAS_LONG
#define K1 0xB492B66FBE98F273ul
#define K2 0x9AE16A3B2F90404Ful
#define TURNED(word, bits) rotate(word, (ulong)(64 - (bits)))

ulong word_at(const uchar *key, const int at, const int bytes)
{
    ulong word = 0;
    for (int byte = bytes - 1; byte >= 0; byte--)
        word = word << 8 | key[at + byte];
    return word;
}

ulong blend(const ulong u, const ulong v, const ulong factor)
{
    ulong a = (u ^ v) * factor;
    a = (v ^ a ^ a >> 47) * factor;
    return (a ^ a >> 47) * factor;
}

// A work item for each pair of a seed and a row. A row has at most 28 bytes.
__kernel void fingerprint(const int count, const int height, const int row_bytes, __global const uchar *seeds,
                          __global const uchar *rows, __global float *dst)
{
    EACH_OF(count);
    const int length = 4 + row_bytes;
    uchar key[32];
    for (int byte = 0; byte < length; byte++)
        key[byte] = byte < 4 ? seeds[4 * (i / height) + byte] : rows[i % height * row_bytes + byte - 4];

    const ulong factor = K2 + 2 * length;
    ulong hash;
    if (length < 8) {
        hash = blend(length + (word_at(key, 0, 4) << 3), word_at(key, length - 4, 4), factor);
    } else if (length <= 16) {
        const ulong a = word_at(key, 0, 8) + K2, b = word_at(key, length - 8, 8);
        hash = blend(TURNED(b, 37) * factor + a, (TURNED(a, 25) + b) * factor, factor);
    } else {
        const ulong a = word_at(key, 0, 8) * K1, b = word_at(key, 8, 8);
        const ulong c = word_at(key, length - 8, 8) * factor, d = word_at(key, length - 16, 8) * K2;
        hash = blend(TURNED(a + b, 43) + TURNED(c, 30) + d, a + TURNED(b + K2, 18) + c, factor);
    }
    dst[i] = convert_float(as_long(hash));
}
#endif
