// The functions of one number, and their derivatives, on dense arrays. An output may be an input too.

#define HALF REAL(0.5)
#define ROOT_OF_HALF REAL(0.70710678118654752440)
#define ROOT_OF_2_OVER_PI REAL(0.79788456080286535588)
#define GELU_CUBIC REAL(0.044715)

real logistic(const real x) { return quotient(1, 1 + exp(-x)); }
real softplus(const real x) { return fmax(x, (real)0) + log1p(exp(-fabs(x))); }
real clipped(const real x, const real low, const real high) { return fmin(fmax(x, low), high); }
real gelu_tanh(const real x) { return tanh(ROOT_OF_2_OVER_PI * x * (1 + GELU_CUBIC * x * x)); }

real power(const real x, const real y)
{
    return y == 1 ? x : y == 2 ? x * x : y == -1 ? quotient(1, x) : pow(x, y);
}

real value_of(const int function, const real x, const real alpha, const real beta)
{
    switch (function) {
    case RELU: return x > 0 ? x : alpha * x;
    case ABS: return fabs(x);
    case CLIP:
    case CLIP_V2: return clipped(x, alpha, beta);
    case ELU: return x > 0 ? x : alpha * expm1(x);
    case EXP: return exp(x);
    case GELU_ERF: return HALF * x * (1 + erf(x * ROOT_OF_HALF));
    case GELU_TANH: return HALF * x * (1 + gelu_tanh(x));
    case HARDSIGMOID: return clipped(alpha * x + beta, 0, 1);
    case HARDSWISH: return x * clipped(alpha * x + beta, 0, 1);
    case LINEAR: return alpha * x + beta;
    case LOG: return log(x);
    case LOGISTIC: return logistic(x);
    case MISH: return x * tanh(softplus(x));
    case POW: return alpha * power(x, beta);
    case ROUND: return rint(x);
    case SOFT_RELU: return quotient(softplus(alpha * x), alpha);
    case SQRT: return square_root(x);
    case SQUARE: return x * x;
    case SWISH: return x * logistic(alpha * x);
    case NEGATE: return -x;
    case NOT: return x == 0;
    case FLOOR: return floor(x);
    case TRUNCATE: return trunc(x);
    case ROUND_AWAY: return round(x);
    case RSQRT: return rsqrt(x);
    case SIN: return sin(x);
    case COS: return cos(x);
    case ERF: return erf(x);
    case EXPM1: return expm1(x);
    case LOG1P: return log1p(x);
    default: return tanh(x);
    }
}

// With `from_value`, x is what the function gave.
real slope_of(const int function, const int from_value, const real x, const real alpha, const real beta)
{
    real y;
    switch (function) {
    case RELU: return x > 0 ? 1 : alpha;
    case ABS: return (x > 0) - (x < 0);
    case CLIP: return alpha < x && x <= beta;
    case CLIP_V2: return alpha < x && x < beta;
    case ELU: return x > 0 ? 1 : from_value ? x + alpha : alpha * exp(x);
    case EXP: return from_value ? x : exp(x);
    case GELU_ERF: return HALF * (1 + erf(x * ROOT_OF_HALF) + ROOT_OF_2_OVER_PI * x * exp(-HALF * x * x));
    case GELU_TANH:
        y = gelu_tanh(x);
        return HALF * (1 + y) * (1 + ROOT_OF_2_OVER_PI * x * (1 - y) * (1 + 3 * GELU_CUBIC * x * x));
    case HARDSIGMOID: y = alpha * x + beta; return y > 0 && y < 1 ? alpha : 0;
    case HARDSWISH: y = alpha * x + beta; return y <= 0 ? 0 : y >= 1 ? 1 : y + alpha * x;
    case LINEAR: return alpha;
    case LOG: return quotient(1, x);
    case LOGISTIC: y = from_value ? x : logistic(x); return y * (1 - y);
    case MISH: y = tanh(softplus(x)); return y + x * logistic(x) * (1 - y * y);
    case POW: return beta == 0 ? 0 : alpha * beta * power(x, beta - 1);
    case SOFT_RELU: return logistic(alpha * x);
    case SQRT: return quotient(HALF, from_value ? x : sqrt(x));
    case SQUARE: return 2 * x;
    case SWISH: y = logistic(alpha * x); return y + alpha * x * y * (1 - y);
    default: y = from_value ? x : tanh(x); return 1 - y * y;
    }
}

// With `root`, beta stands for its reciprocal, which a float argument could not carry in f64.
__kernel void apply(const int count, __global real *out, __global const real *x, const int function,
                    const float alpha, const float beta, const int root)
{
    const int i = get_global_id(0);
    if (i < count)
        out[i] = value_of(function, x[i], alpha, root ? quotient(1, beta) : beta);
}

__kernel void derive(const int count, __global real *out, __global const real *x, __global const real *diff,
                     const int function, const int from_value, const float alpha, const float beta)
{
    const int i = get_global_id(0);
    if (i < count)
        out[i] = diff[i] * slope_of(function, from_value, x[i], alpha, beta);
}
