// In the order of Decay, in descriptors/detection.py.
enum { ZERO, LINEAR, GAUSSIAN, DROP };
enum { OUT, CANDIDATE, CHOSEN, LISTED };

float4 box_at(SOURCE(boxes), const int index)
{
    const int at = 4 * index;
    return (float4)(DECODE(boxes, at), DECODE(boxes, at + 1), DECODE(boxes, at + 2), DECODE(boxes, at + 3));
}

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
                       const int first_class, const int most_in_class, const int most, const int by_class,
                       const int decay, const float least_score, const float overlap, const float sigma,
                       const float least_decayed, SOURCE(scores), SOURCE(boxes), __global float *decayed,
                       __global int *states, __global float *kept, __global int *rows, __global int *classes,
                       __global int *total)
{
    EACH_OF(count);
    const int end = height * width;
    for (int at = 0; at < end; at++) {
        decayed[at] = DECODE(scores, at);
        states[at] = at % width >= first_class && decayed[at] > least_score ? CANDIDATE : OUT;
        kept[at] = rows[at] = classes[at] = 0;
    }

#define BOX(at) box_at(PASS(boxes), boxes_in_row == 1 ? (at) / width : (at))
    for (int c = first_class; c < width; c++) {
        int best;
        for (int n = 0; n < most_in_class && (best = best_of(CANDIDATE, states, decayed, c, end, width)) >= 0; n++) {
            states[best] = CHOSEN;
            for (int at = c; at < end; at += width) {
                if (states[at] != CANDIDATE)
                    continue;
                const float iou = intersection_over_union(BOX(at), BOX(best));
                if (decay == GAUSSIAN)
                    decayed[at] *= exp(-iou * iou / sigma);
                else if (iou >= overlap)
                    decayed[at] *= decay == LINEAR ? 1.0f - iou : 0.0f;
                if (decay == DROP ? iou >= overlap : decayed[at] < least_decayed)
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
#define HEAT(h, w) DECODE(maps, offset_in(in, n, c, (int3)(0, MIRRORED(h), MIRRORED(w))))

// A work item for each channel of each map. The table has the maps.
__kernel void keypoints(const int count, const float flatness, __global const int *table, SOURCE(maps),
                        SOURCE(boxes), TARGET(scores), TARGET(places))
{
    EACH_OF(count);
    const Image in = image_at(table);
    const int n = i / in.c, c = i % in.c, side = in.space.z;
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
    ENCODE(scores, i, peak + dot(slope, shift) + 0.5f * dot(bend * shift + twist * shift.yx, shift));

    const float4 box = box_at(PASS(boxes), n);
    const float2 place = box.xy + (box.zw - box.xy) * ((float2)(x, y) + shift + 0.5f) / side;
    ENCODE(places, 2 * i, place.x);
    ENCODE(places, 2 * i + 1, place.y);
}
