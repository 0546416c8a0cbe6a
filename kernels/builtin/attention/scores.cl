// Divides scores[..., queries, keys] by the root of `depth`, and hides those beyond the diagonal.
__kernel void scale_scores(const int count, const int queries, const int keys, const int diagonal, const int depth,
                           __global real *scores)
{
    EACH_OF(count);
    scores[i] = i % keys > i / keys % queries + diagonal ? -INFINITY : scores[i] * rsqrt((real)depth);
}
