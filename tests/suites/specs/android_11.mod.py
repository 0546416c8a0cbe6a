# What Android 11 added. Every golden was worked out from the operation's definition.
def tensor(shape, kind="FLOAT32", *quantization):
    return ("TENSOR_" + kind, shape, *quantization)


def single(name, operation, x, values, *arguments, kind="FLOAT32", **outputs):
    source = Input("x", tensor(x, kind))
    results = {Output(key, tensor(shape, kind)): golden for key, (shape, golden) in outputs.items()}
    Model(name).Operation(operation, source, *arguments).To(list(results))
    return Example({source: values, **results})


signed = DataTypeConverter("quant8_signed", scale=0.125, zeroPoint=-7)
single("elu", "ELU", [3], [-1, 0, 2], 0.5, y=([3], [0.5 * (math.exp(-1) - 1), 0, 2])).AddVariations("float16")
single("swish", "HARD_SWISH", [4], [-4, -1.5, 1.5, 5], y=([4], [0, -0.375, 1.125, 5])).AddVariations(signed)
single("add", "ADD", [2], [-3.5, 1], [0.25, 2.0], 1, y=([2], [0, 3])).AddVariations(signed)
single("div", "DIV", [5], [7, -7, 7, -7, 5], [2, 2, -2, -2, 0], 0, kind="INT32", y=([5], [3, -4, -4, 3, 0]))
single("big", "SUB", [1], [2**30 + 101], [2**30], 0, kind="INT32", y=([1], [101]))
single("fill", "FILL", [2], [2, 3], 9, kind="INT32", y=([2, 3], [9] * 6))
single("rank", "RANK", [1, 1, 2], [4, 4], kind="INT32", y=([], [3]))

ROW = [1, 1, 2, 1], [2, 10]
for name, operation, corners, centres, golden in (
    ("bilinear_corners", "RESIZE_BILINEAR", True, False, [2, 4, 6, 8, 10]),
    ("bilinear_centres", "RESIZE_BILINEAR", False, True, [2, 2.8, 6, 9.2, 10]),
    ("nearest", "RESIZE_NEAREST_NEIGHBOR", False, False, [2, 2, 2, 10, 10]),
    ("nearest_corners", "RESIZE_NEAREST_NEIGHBOR", True, False, [2, 2, 10, 10, 10]),
    ("nearest_centres", "RESIZE_NEAREST_NEIGHBOR", False, True, [2, 2, 10, 10, 10]),
):
    single(name, operation, *ROW, 5, 1, False, corners, centres, y=([1, 1, 5, 1], golden))

weights = [Parameter("w", tensor(shape), [value]) for shape, value in (([1, 1], 2), ([1, 1], -1), ([1], 1), ([1, 1], 4))]
outputs = {"y": ([1, 3, 1], [0, 5, 2]), "state": ([1, 1], [2])}
single("state", "UNIDIRECTIONAL_SEQUENCE_RNN", [1, 3, 1], [1, 2, 3], *weights, 1, 0, **outputs)


def branch(operation):
    return Model().Operation(operation, Input("a", tensor([2])), [4.0], 0).To(Output("b", tensor([2])))


for condition, golden in ((True, [4, 8]), (False, [0.25, 0.5])):
    which, x, y = Input("which", tensor([1], "BOOL8")), Input("x", tensor([2])), Output("y", tensor([2]))
    then, otherwise = branch("MUL"), SubgraphReference("else", branch("DIV"))
    Model("if").Operation("IF", which, then, otherwise, x).To(y)
    Example({which: [condition], x: [1, 2], y: golden}).AddVariations("float16").AddVariations(
        AllOutputsAsInternalCoverter()
    )


def factorial(name, step):
    def state():
        return [Input("product", tensor([1])), Input("i", tensor([1])), Input("n", tensor([1]))]

    product, i, n = state()
    more = Model().IdentifyInputs(product, i, n).Operation("LESS_EQUAL", i, n).To(Output("more", tensor([1], "BOOL8")))
    product, i, n = state()
    new_product, new_i = Output("product", tensor([1])), Output("i", tensor([1]))
    body = Model().IdentifyInputs(product, i, n).IdentifyOutputs(new_product, new_i)
    body.Operation("ADD", i, [step], 0).To(new_i).Operation("MUL", product, i, 0).To(new_product)
    n, result = Input("n", tensor([1])), Output("result", tensor([1]))
    Model(name).Operation("WHILE", more, body, [1.0], [1.0], n).To(result)
    return Example({n: [0], result: [1]}, {n: [5], result: [120]}) if step else Example({n: [5], result: [0]})


def integer_lstm():
    """One cell without an input gate, layer norm or projection. Its sums are 0, 0.5 and 1, and c is 1."""

    def weight(value):
        return Parameter("w", tensor([1, 1], "QUANT8_SYMM", 1 / 64, 0), value)

    def bias(value):
        return Parameter("b", tensor([1], "INT32"), value)

    signed, cell = tensor([1, 1], "QUANT8_ASYMM_SIGNED", 1 / 128, -5), tensor([1, 1], "QUANT16_SYMM", 2**-9, 0)
    x, h, c, none = Input("x", signed), Input("h", signed), Input("c", cell), weight(None)
    weights = [none, weight(64), weight(32), weight(0), none, weight(-128), weight(64), weight(0), none, none, none]
    rest = [bias(None), bias(0), bias(0), bias(8192), none, none, h, c, *[none] * 4, 0.0, 0.0, *[2**-12] * 4, -5, 1 / 128]
    outputs = [Output("h", signed), Output("c", cell), Output("y", signed)]
    Model("lstm").Operation("QUANTIZED_LSTM", x, *weights, *rest).To(outputs)
    new_c = 0.5 + 0.5 * math.tanh(0.5)
    new_h = round(128 * math.tanh(new_c) / (1 + math.exp(-1))) - 5
    Example(({x: [59], h: [27], c: [512]}, dict(zip(outputs, [new_h, round(512 * new_c), new_h]))))


integer_lstm()
factorial("while", 1.0)
factorial("endless", 0.0).ExpectFailure()
single("misfit", "ADD", [2], [1, 2], [1.0, 2.0, 3.0], 0, y=([2], [0, 0])).ExpectFailure()


def converted_branch(operation, scale):
    """Each branch keeps its constant at its own scale."""
    a, b, k = Input("a", tensor([2])), Output("b", tensor([2])), Parameter("k", tensor([1]), [scale * 3])
    types = {a: QUANT8, b: QUANT8, k: ("TENSOR_QUANT8_ASYMM", scale, 0)}
    return SubgraphReference("branch", Model().Operation(operation, a, k, 0).To(b)), DataTypeConverter().Identify(types)


QUANT8 = ("TENSOR_QUANT8_ASYMM", 0.5, 10)
for condition, golden in ((True, [7, 8]), (False, [-0.5, 0.5])):
    which, x, y = Input("which", tensor([1], "BOOL8")), Input("x", tensor([2])), Output("y", tensor([2]))
    (then, then_quant8), (otherwise, otherwise_quant8) = converted_branch("ADD", 2.0), converted_branch("SUB", 0.5)
    Model("converted").Operation("IF", which, then, otherwise, x).To(y)
    quant8 = DataTypeConverter().Identify({x: QUANT8, y: QUANT8, then: then_quant8, otherwise: otherwise_quant8})
    Example({which: [condition], x: [1, 2], y: golden}).AddVariations(quant8)


def omitted(shape, kind="FLOAT32"):
    return Parameter("omitted", tensor(shape, kind), value=None)


x, y, then, otherwise = Input("x", tensor([2])), Output("y", tensor([2])), branch("MUL"), branch("DIV")
Model("no_condition").Operation("IF", omitted([1], "BOOL8"), then, otherwise, x).To(y)
Example({x: [1, 2], y: [0, 0]}).ExpectFailure()
one = Parameter("w", tensor([1, 1]), [1])
single("no_bias", "FULLY_CONNECTED", [1, 1], [1], one, omitted([1]), 0, y=([1, 1], [1])).ExpectFailure()
no_flag = Parameter("keep", "BOOL", value=None)
single("no_flag", "REDUCE_SUM", [2], [1, 2], [0], no_flag, y=([1], [3])).ExpectFailure()
