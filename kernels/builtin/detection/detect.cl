// In the order of Decay, in descriptors/detection.py.
enum { DECAY_ZERO, DECAY_LINEAR, DECAY_GAUSSIAN, DECAY_DROP };
enum { OUT, CANDIDATE, CHOSEN, LISTED };

float area(const float4 box)
{
    return (box.z - box.x) * (box.w - box.y);
}

float intersection_over_union(const float4 a, const float4 b)
{
    const float2 sides = fmax(fmin(a.zw, b.zw) - fmax(a.xy, b.xy), 0.0f);
    return sides.x * sides.y / (area(a) + area(b) - sides.x * sides.y);
}

// The earliest of the highest scores in a state, among every `step`-th entry; or -1.
int best_of(const int state, __global const int *states, __global const float *scores, const int first,
            const int end, const int step)
{
    int best = -1;
    for (int at = first; at < end; at += step)
        if (states[at] == state && (best < 0 || scores[at] > scores[best]))
            best = at;
    return best;
}

// One work item does it all, since each choice depends on the one before.
__kernel void suppress(const int count, const int height, const int width, const int boxes_in_row,
                       const int first_class, const int most_in_class, const int most, const float least_score,
                       const float overlap, const float sigma, const float least_decayed, const int by_class,
                       const int decay, __global const float *scores, __global const float *boxes,
                       __global float *decayed, __global int *states, __global float *kept, __global int *rows,
                       __global int *classes, __global int *total)
{
    EACH_OF(count);
    const int end = height * width;
    for (int at = 0; at < end; at++) {
        decayed[at] = scores[at];
        states[at] = at % width >= first_class && decayed[at] > least_score ? CANDIDATE : OUT;
        kept[at] = rows[at] = classes[at] = 0;
    }

#define BOX(at) vload4(boxes_in_row == 1 ? (at) / width : (at), boxes)
    for (int c = first_class; c < width; c++) {
        int best;
        for (int n = 0; n < most_in_class && (best = best_of(CANDIDATE, states, decayed, c, end, width)) >= 0; n++) {
            states[best] = CHOSEN;
            for (int at = c; at < end; at += width) {
                if (states[at] != CANDIDATE)
                    continue;
                const float iou = intersection_over_union(BOX(at), BOX(best));
                if (decay == DECAY_GAUSSIAN)
                    decayed[at] *= exp(-iou * iou / sigma);
                else if (iou >= overlap)
                    decayed[at] *= decay == DECAY_LINEAR ? 1.0f - iou : 0.0f;
                if (decay == DECAY_DROP ? iou >= overlap : decayed[at] < least_decayed)
                    states[at] = OUT;
            }
        }
    }

    int listed = 0;
    for (int best; listed < most && (best = best_of(CHOSEN, states, decayed, 0, end, 1)) >= 0; listed++) {
        states[best] = LISTED;
        int to = listed;
        for (; by_class && to > 0 && classes[to - 1] > best % width; to--) {
            kept[to] = kept[to - 1];
            rows[to] = rows[to - 1];
            classes[to] = classes[to - 1];
        }
        kept[to] = decayed[best];
        rows[to] = best / width;
        classes[to] = best % width;
    }
    *total = listed;
}

// Beyond its edges a map is mirrored.
#define MIRRORED(index) ((index) < 0 ? 1 : (index) >= side ? side - 2 : (index))
#define HEAT(h, w) maps[(i * side + MIRRORED(h)) * side + MIRRORED(w)]

// A work item for each channel of each map.
__kernel void keypoints(const int count, const int channels, const int side, const float flatness,
                        __global const float *maps, __global const float *boxes, __global float *scores,
                        __global float *places)
{
    EACH_OF(count);
    int y = 0, x = 0;
    for (int h = 0; h < side; h++)
        for (int w = 0; w < side; w++)
            if (HEAT(h, w) > HEAT(y, x)) {
                y = h;
                x = w;
            }

    const float peak = HEAT(y, x);
    const float2 slope = 0.5f * (float2)(HEAT(y, x + 1) - HEAT(y, x - 1), HEAT(y + 1, x) - HEAT(y - 1, x));
    const float2 bend = (float2)(HEAT(y, x + 1) + HEAT(y, x - 1), HEAT(y + 1, x) + HEAT(y - 1, x)) - 2.0f * peak;
    const float twist = 0.25f * (HEAT(y + 1, x + 1) - HEAT(y + 1, x - 1) - HEAT(y - 1, x + 1) + HEAT(y - 1, x - 1));
    const float determinant = bend.x * bend.y - twist * twist;
    float2 shift = 0.0f;
    if (fabs(determinant) >= flatness * fmax(1.0f, bend.x * bend.y)) {
        shift = (twist * slope.yx - bend.yx * slope) / determinant;
        shift *= 1.5f / fmax(1.5f, fmax(fabs(shift.x), fabs(shift.y)));
    }
    scores[i] = peak + dot(slope, shift) + 0.5f * dot(bend * shift + twist * shift.yx, shift);

    const float4 box = vload4(i / channels, boxes);
    vstore2(box.xy + (box.zw - box.xy) * ((float2)(x, y) + shift + 0.5f) / side, i, places);
}
