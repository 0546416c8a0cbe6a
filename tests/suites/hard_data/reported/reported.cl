// Faults of kinds that public projects have had. With `faulty` at 0, each kernel is sound.
// A work-item takes one element, or one row of n.

#define EACH_OF_ROW for (int i = get_global_id(0) * n; i < (get_global_id(0) + 1) * n; i++)
#define FLOATS __global const float *x, __global float *y

__kernel void maximum(FLOATS, const int n, const float start)
{
    float peak = start;
    EACH_OF_ROW peak = fmax(peak, x[i]);
    y[get_global_id(0)] = peak;
}

__kernel void online_softmax(FLOATS, const int n, const float start, const int skips_masked)
{
    float peak = start, sum = 0;
    EACH_OF_ROW {
        if (skips_masked && x[i] == -INFINITY)
            continue;
        const float higher = fmax(peak, x[i]);
        sum = sum * exp(peak - higher) + exp(x[i] - higher);
        peak = higher;
    }
    EACH_OF_ROW y[i] = exp(x[i] - peak) / sum;
}

__kernel void log_softmax(FLOATS, const int n, const int faulty)
{
    float peak = -INFINITY, sum = 0;
    EACH_OF_ROW peak = fmax(peak, x[i]);
    EACH_OF_ROW sum += exp(x[i] - peak);
    EACH_OF_ROW y[i] = faulty ? log(exp(x[i] - peak) / sum) : x[i] - peak - log(sum);
}

float as_f16(const float x)
{
    ushort bits;
    vstore_half(x, 0, (half *)&bits);
    return vload_half(0, (half *)&bits);
}

__kernel void rms_norm(__global const half *x, __global half *y, const int n, const int squares_in_f16,
                       const float eps_inside, const float eps_outside)
{
    float sum = 0;
    EACH_OF_ROW {
        const float square = vload_half(i, x) * vload_half(i, x);
        sum += squares_in_f16 ? as_f16(square) : square;
    }
    EACH_OF_ROW vstore_half(vload_half(i, x) / (sqrt(sum / n + eps_inside) + eps_outside), i, y);
}

__kernel void activation(FLOATS, const int function, const int faulty)
{
    const float v = x[get_global_id(0)];
    const float softplus = faulty ? log1p(exp(v)) : fmax(v, 0.0f) + log1p(exp(-fabs(v)));
    const float sigmoid = faulty ? exp(v) / (1 + exp(v)) : 1 / (1 + exp(-v));
    const float elu = v > 0 ? v : faulty ? exp(v) - 1 : expm1(v);
    y[get_global_id(0)] = function == 0 ? softplus : function == 1 ? sigmoid : elu;
}

// What is left of a row after quantising it to 256 levels between its ends.
__kernel void quantize(FLOATS, const int n, const int faulty)
{
    float low = INFINITY, high = -INFINITY;
    EACH_OF_ROW low = fmin(low, x[i]), high = fmax(high, x[i]);
    const float step = (faulty ? high - low : fmax(high - low, 1e-30f)) / 255;
    EACH_OF_ROW y[i] = low + rint((x[i] - low) / step) * step;
}

__kernel void dot_of_bytes(__global const char *a, __global const char *b, __global int *y, const int n,
                           const int faulty)
{
    int sum = 0;
    EACH_OF_ROW {
        const int pair = a[i] * b[i] + a[i + 1] * b[i + 1];
        sum += faulty ? convert_short_sat(pair) : pair;
        i++;
    }
    y[get_global_id(0)] = sum;
}

__kernel void widen_f16(__global const ushort *x, __global float *y, const int faulty)
{
    const int bits = x[get_global_id(0)], exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent ? ldexp(1024.0f + fraction, exponent - 25)
                                : ldexp((float)fraction, -24 - faulty);
    y[get_global_id(0)] = bits >> 15 ? -size : size;
}

__kernel void narrow_to_bf16(__global const uint *x, __global ushort *y, const int faulty)
{
    const uint bits = x[get_global_id(0)];
    const bool is_nan = !faulty && (bits & 0x7fffffff) > 0x7f800000;
    y[get_global_id(0)] = is_nan ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
