# Operations that upstream's small specs hardly reach. Every golden was worked out from the definition.
def test(name, operation, inputs, arguments, outputs):
    """Tensors are (shape, values), and of int32 where the first value is an int."""

    def made(kind, tensors):
        types = ["TENSOR_FLOAT32" if "." in str(values[0]) else "TENSOR_INT32" for _, values in tensors]
        return {kind("t", (one, shape)): values for one, (shape, values) in zip(types, tensors)}

    given, wanted = made(Input, inputs), made(Output, outputs)
    Model(name).Operation(operation, *given, *arguments).To(list(wanted))
    return Example((given, wanted))


RAMP = [1, 4, 4, 1], [float(n) for n in range(16)]
BOXES = [2, 4], [0.0, 0, 6, 6, 2, 0, 4, 2]
test("pool", "ROI_POOLING", [RAMP, BOXES], [[0, 0], 2, 2, 2.0, 2.0, False], [([2, 2, 2, 1], [5.0, 7, 13, 15, 1, 2, 5, 6])])
# A ramp's mean over a bin is its value at the bin's centre, 4 y + x.
test("align", "ROI_ALIGN", [RAMP, BOXES], [[0, 0], 1, 2, 2.0, 2.0, 0, 3, False], [([2, 1, 2, 1], [6.75, 8.25, 3.25, 3.75])])

filters = Parameter("f", "TENSOR_FLOAT32", "{2, 1, 1, 2}", [1, 2, 3, -4])
test("grouped", "GROUPED_CONV_2D", [([1, 1, 1, 4], [1.0, 2, 3, 4])], [filters, [10.0, 20.0], 2, 1, 1, 2, 0, False], [([1, 1, 1, 2], [15.0, 13])])
test("instance", "INSTANCE_NORMALIZATION", [([1, 1, 2, 2], [0.0, 7, 6, 7])], [2.0, 1.0, 16.0, False], [([1, 1, 2, 2], [-0.2, 1, 2.2, 1])])

# The quadratic 9 - (x - 1.25)^2 - 2 (y - 1)^2 is its own fit, so its peak is found exactly.
HILL = [1, 3, 3, 1], [9 - (x - 1.25) ** 2 - 2 * (y - 1) ** 2 for y in range(3) for x in range(3)]
test("peak", "HEATMAP_MAX_KEYPOINT", [HILL, ([1, 4], [10.0, 0, 22, 6])], [False], [([1, 1], [9.0]), ([1, 1, 2], [17.0, 3])])

# The first two boxes have an intersection over union of 0.6. The third is far off, and the fourth in another image.
A, B, C = [0.0, 0, 4, 1], [1.0, 0, 5, 1], [9.0, 9, 10, 10]
SCORES = [4, 2], [1.0, 0.9, 1, 0.8, 1, 0.5, 1, 0.7]
for kernel, second in enumerate([[], [0.8 * 0.4], [0.8 * math.exp(-0.36 / 0.5)]]):
    scores = [0.9, 0.5, *second, 0.7]
    outputs = [([len(scores)], scores), ([len(scores), 4], A + C + B * len(second) + A)]
    outputs += [([len(scores)], [1] * len(scores)), ([len(scores)], [0] * (len(scores) - 1) + [1])]
    inputs = [SCORES, ([4, 8], A * 2 + B * 2 + C * 2 + A * 2), ([4], [0, 0, 0, 1])]
    test("nms", "BOX_WITH_NMS_LIMIT", inputs, [0.1, -1, kernel, 0.5, 0.5, 0.3], outputs)

# Anchors are (y, x, height, width). The third moves by its height and doubles its width.
inputs = [
    ([1, 3, 3], [0.0, 0.9, 0.2, 0, 0.8, 0.85, 0, 0.3, 0.1]),
    ([1, 3, 4], [0.0] * 8 + [10, 0, 0, 5 * math.log(2)]),
    ([3, 4], [2.0, 0.5, 4, 1, 3, 0.5, 4, 1, 8.5, 9.5, 1, 0.5]),
]
for regular, scores, boxes, classes in ((True, [0.9, 0.85, 0.3], A + B + C, [0, 1, 0]), (False, [0.9, 0.3], A + C, [0, 0])):
    blank = 4 - len(scores)
    outputs = [([1, 4], scores + [0] * blank), ([1, 4, 4], boxes + [0] * 4 * blank), ([1, 4], classes + [0] * blank)]
    arguments = [10.0, 10.0, 5.0, 5.0, regular, 4, 1, 2, 0.25, 0.5, False]
    test("postprocess", "DETECTION_POSTPROCESSING", inputs, arguments, [*outputs, ([1], [len(scores)])])
