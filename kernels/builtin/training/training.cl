// One layer of a network in training. descriptors/training.py gives the tensors' shapes.

#define STEEPNESS 1.75f  // As in the descriptor.

// The part of a tensor that belongs to one update.
#define IN(name) __global const float *name, const int name##_at
#define OUT(name) __global float *name, const int name##_at
#define AT(name, index) name[name##_at + (index)]

#define SIZES const int batch, const int steps, const int units

// What a layer reads: the outputs of the layer below, those of the layer above a step late, and 1.
#define SOURCES const int below_units, IN(below), const int above_units, IN(above)
#define FAN_IN (below_units + above_units + 1)
#define SOURCE(sample, t, j)                                                                     \
    ((j) < below_units ? AT(below, ((sample) * steps + (t)) * below_units + (j))                 \
     : (j) == FAN_IN - 1 ? 1.0f                                                                  \
     : (t) == 0 ? 0.0f : AT(above, ((sample) * steps + (t) - 1) * above_units + (j) - below_units))

// Opens a kernel with a work item for each (sample, unit). `place` is in the sums and in the outputs.
#define EACH_UNIT                                                                    \
    if ((int)get_global_id(0) >= batch * units)                                      \
        return;                                                                      \
    const int sample = (int)get_global_id(0) / units;                                \
    const int unit = (int)get_global_id(0) % units;                                  \
    const int place = (sample * steps + t) * units + unit

// The top layer's clamp counts as having a slope of 1 everywhere, so that a clamped output still learns.
float slope(const float sum, const int is_top)
{
    const float divisor = 1.0f + fabs(STEEPNESS * sum);
    return is_top ? 1.0f : STEEPNESS / (divisor * divisor);
}

__kernel void forward(SIZES, const int t, const int is_top, SOURCES, IN(weights), OUT(sums), OUT(outputs))
{
    EACH_UNIT;
    float sum = 0.0f;
    for (int j = 0; j < FAN_IN; j++)
        sum += AT(weights, unit * FAN_IN + j) * SOURCE(sample, t, j);
    AT(sums, place) = sum;
    const float steep = STEEPNESS * sum;
    AT(outputs, place) = is_top ? clamp(sum, -1.0f, 1.0f) : steep / (1.0f + fabs(steep));
}

// A layer that read this one, at step `t`. Its weights start at the first column that did.
#define READER(name) const int name##_units, const int name##_fan_in, IN(name##_weights), IN(name##_deltas)
#define GATHER(name, t)                                                    \
    for (int i = 0; i < name##_units; i++)                                 \
        total += AT(name##_weights, i * name##_fan_in + unit) * AT(name##_deltas, (sample * steps + (t)) * name##_units + i)

// `targets` is null but for the top layer's last step. A reader that is not there has no units.
__kernel void backward(SIZES, const int t, const int is_top, READER(above), READER(below),
                       IN(targets), IN(sums), IN(outputs), OUT(deltas))
{
    EACH_UNIT;
    float total = targets ? AT(targets, sample * units + unit) - AT(outputs, place) : 0.0f;
    GATHER(above, t);
    GATHER(below, t + 1);
    AT(deltas, place) = total * slope(AT(sums, place), is_top);
}

// Real-time recurrent learning keeps each unit's derivative by each of the network's `count` weights, as
// [sample, unit, weight]. This layer's own weights start at `first`. A work item for each derivative.
// `by_below` is null in the first layer, and `by_above` where there is none or it has not run yet.
__kernel void carry(SIZES, const int t, const int is_top, SOURCES, IN(weights), IN(sums),
                    const int count, const int first,
                    __global const float *by_below, __global const float *by_above, __global float *by)
{
    const int item = get_global_id(0);
    if (item >= batch * units * count)
        return;
    const int weight = item % count, unit = item / count % units, sample = item / count / units;
    const int row = unit * FAN_IN, own = weight - first - row;
    float total = own >= 0 && own < FAN_IN ? SOURCE(sample, t, own) : 0.0f;
    for (int j = 0; by_below && j < below_units; j++)
        total += AT(weights, row + j) * by_below[(sample * below_units + j) * count + weight];
    for (int j = 0; by_above && j < above_units; j++)
        total += AT(weights, row + below_units + j) * by_above[(sample * above_units + j) * count + weight];
    by[item] = total * slope(AT(sums, (sample * steps + t) * units + unit), is_top);
}

// The two kernels below have a work item for each weight of the layer, and end in one step of descent.
#define DESCENT \
    const float rate, const float momentum, IN(old_step), IN(old_weights), OUT(gradient), OUT(step), OUT(weights)
#define DESCEND(i, total)                                                  \
    const float mean = (total) / batch;                                    \
    const float change = momentum * AT(old_step, i) + rate * mean;         \
    AT(gradient, i) = mean;                                                \
    AT(step, i) = change;                                                  \
    AT(weights, i) = AT(old_weights, i) + change

__kernel void learn_from_deltas(SIZES, SOURCES, IN(deltas), DESCENT)
{
    const int i = get_global_id(0);
    if (i >= units * FAN_IN)
        return;
    const int unit = i / FAN_IN, j = i % FAN_IN;
    float total = 0.0f;
    for (int sample = 0; sample < batch; sample++)
        for (int t = 0; t < steps; t++)
            total += AT(deltas, (sample * steps + t) * units + unit) * SOURCE(sample, t, j);
    DESCEND(i, total);
}

// Here `units`, `outputs` and `by` are the top layer's. The layer that learns has `own` weights from `first`.
__kernel void learn_from_derivatives(SIZES, const int count, const int first, const int own,
                                     IN(targets), IN(outputs), __global const float *by, DESCENT)
{
    const int i = get_global_id(0);
    if (i >= own)
        return;
    float total = 0.0f;
    for (int sample = 0; sample < batch; sample++)
        for (int unit = 0; unit < units; unit++) {
            const float output = AT(outputs, (sample * steps + steps - 1) * units + unit);
            const float error = AT(targets, sample * units + unit) - output;
            total += error * by[(sample * units + unit) * count + first + i];
        }
    DESCEND(i, total);
}
