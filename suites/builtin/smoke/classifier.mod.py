# A graph of several families: convolution, pooling, data movement, a dense layer, softmax and argmax.
image = Input("image", "TENSOR_FLOAT32", "{1, 3, 3, 1}")
edges = Parameter("edges", "TENSOR_FLOAT32", "{2, 2, 2, 1}", [1, -1, 1, -1, 1, 1, -1, -1])
bias = Parameter("bias", "TENSOR_FLOAT32", "{2}", [0.5, -1])
weights = Parameter("weights", "TENSOR_FLOAT32", "{3, 2}", [0.5, 0, 0, 1, 0.25, -0.5])
offsets = Parameter("offsets", "TENSOR_FLOAT32", "{3}", [0, -1, 1])
features = Output("features", "TENSOR_FLOAT32", "{1, 2, 2, 2}")
pooled, flat, scores = (Internal(name, "TENSOR_FLOAT32", "{}") for name in ("pooled", "flat", "scores"))
chances = Output("chances", "TENSOR_FLOAT32", "{1, 3}")
best = Output("best", "TENSOR_INT32", "{1}")

VALID, NONE, RELU = 2, 0, 1
model = Model()
model.Operation("CONV_2D", image, edges, bias, VALID, 1, 1, RELU).To(features)
model.Operation("MAX_POOL_2D", features, VALID, 1, 1, 2, 2, NONE).To(pooled)
model.Operation("RESHAPE", pooled, [1, -1]).To(flat)
model.Operation("FULLY_CONNECTED", flat, weights, offsets, NONE).To(scores)
model.Operation("SOFTMAX", scores, 1.0).To(chances)
model.Operation("ARGMAX", scores, 1).To(best)

powers = [math.exp(score) for score in (2.25, 3, 0.125)]
Example(
    {
        image: [4, 1, 0, 2, 1, 3, 0, 1, -2],
        features: [4.5, 1, 0, 0, 0.5, 1, 1.5, 4],
        chances: [power / sum(powers) for power in powers],
        best: [1],
    }
).AddVariations("float16")
