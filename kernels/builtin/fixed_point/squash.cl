// Numbers are 16-bit fixed point, held in ints. Unless a comment says otherwise, they have 15 fractional bits.

#define ONE 32767

// exp(-1/4), exp(-1/2) and so on, up to exp(-16).
__constant int FACTORS[] = {25520, 19875, 12055, 4435, 600, 11, 0};

// Rounds halves up.
int times(const int a, const int b)
{
    return (a * b + (1 << 14)) >> 15;
}

// Rounds halves away from zero.
int halved(const int x, const int bits)
{
    return (x + (1 << (bits - 1)) - (x < 0)) >> bits;
}

// exp(-magnitude), of a number with `fraction` fractional bits.
int decay(const int magnitude, const int fraction)
{
    const int quarter = 1 << (fraction - 2), last = (-magnitude & (quarter - 1)) - quarter;
    const int x = last * (1 << (15 - fraction)) + (1 << 12);  // The polynomial is around -1/8.
    const int x2 = times(x, x), x3 = times(x2, x), x4 = times(x2, x2);
    const int series = x + halved(times(halved(x4, 2) + x3, 10923) + x2, 1);
    int result = min(28918 + times(28918, series), ONE);
    const int quarters = (magnitude + last) / quarter;
    for (int bit = 0; bit < 7; bit++)
        if (quarters >> bit & 1)
            result = times(result, FACTORS[bit]);
    return quarters >> 7 ? 0 : result;
}

// 2 / (1 + x), with 13 fractional bits. The first guess is 48/17 - 32/17 (1 + x) / 2.
int reciprocal(const int x)
{
    const int divisor = (x + ONE + 1) / 2;
    int guess = 23130 + times(divisor, -15420);
    for (int step = 0; step < 3; step++)
        guess += 4 * times(guess, (1 << 13) - times(divisor, guess));
    return guess;
}

__kernel void squash(const int count, const int integer_bits, const int is_tanh, __global const short *src,
                     __global short *dst)
{
    EACH_OF(count);
    // tanh needs exp(-2 |x|), which is the same bits with one fewer of them fractional.
    const int x = src[i], doubled = reciprocal(decay(abs(x), 15 - integer_bits - is_tanh));
    const int above = min(is_tanh ? 4 * (doubled - (1 << 13)) : 2 * doubled, ONE);
    if (is_tanh)
        dst[i] = x > 0 ? above : x < 0 ? -above : 0;
    else
        dst[i] = x > 0 ? above : x < 0 ? ONE - above : 1 << 14;
}
