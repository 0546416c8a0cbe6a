// From in[outer, length, inner] to out[outer, pieces, inner]: each work item folds PIECE elements.
// The operator is ADD, MUL, MIN or MAX. With `has_factor` it adds the products with `factor`, of the same shape.

#define PIECE 256  // As in builder.py.
#define BUNCH 8

__kernel void fold(const int count, const int length, const int inner, __global real *out,
                   __global const real *in, const int operator, __global const real *factor,
                   const int has_factor, const int divisor)
{
    const int item = get_global_id(0);
    if (item >= count)
        return;
    const int pieces = max(1, (length + PIECE - 1) / PIECE), skipped = item / inner % pieces * PIECE;
    const int start = (item / inner / pieces * length + skipped) * inner + item % inner;
    const int terms = min(PIECE, length - skipped);

    real total = operator == ADD ? 0 : operator == MUL ? 1 : operator == MIN ? INFINITY : -INFINITY;
    if (operator == ADD) {
        // In one running sum, terms of a few distinct values would all be rounded the same way.
        for (int first = 0; first < terms; first += BUNCH) {
            real bunch = 0;
            for (int i = first; i < min(first + BUNCH, terms); i++)
                bunch += has_factor ? in[start + i * inner] * factor[start + i * inner] : in[start + i * inner];
            total += bunch;
        }
    } else {
        for (int i = 0; i < terms; i++) {
            const real x = in[start + i * inner];
            total = operator == MUL ? total * x : operator == MIN ? fmin(total, x) : fmax(total, x);
        }
    }
    out[item] = quotient(total, divisor);
}
