# (a - b) squared: in one axis, in two with broadcasting, and behind a shape that is known only at run time.
import dynamic_tensor


def test(name, a, b, shape, values):
    result = Output("result", "TENSOR_FLOAT32", shape)
    Model(name).Operation("SQUARED_DIFFERENCE_EX", a, b).To(result)
    return Example({a: values[0], b: values[1], result: values[2]}), result


a, b = Input("a", "TENSOR_FLOAT32", "{5}"), Input("b", "TENSOR_FLOAT32", "{5}")
example, result = test("1d", a, b, "{5}", ([3, -1.5, 0, 7, -4], [1, 2.5, -3, 7, -0.5], [4, 16, 9, 0, 12.25]))
quant8 = DataTypeConverter().Identify(
    {
        a: ("TENSOR_QUANT8_ASYMM", 0.5, 100),
        b: ("TENSOR_QUANT8_ASYMM", 0.25, 128),
        result: ("TENSOR_QUANT8_ASYMM", 0.125, 3),
    }
)
example.AddVariations("relaxed", "float16", quant8)

a, b = Input("a", "TENSOR_FLOAT32", "{2, 3}"), Input("b", "TENSOR_FLOAT32", "{2, 1}")
example, _ = test("2d", a, b, "{2, 3}", ([1, 2, 9, -4, 0, 6], [3, -2], [4, 1, 36, 4, 4, 64]))
example.AddVariations("float16", "int32")

model = Model("dynamic")
late = dynamic_tensor.DynamicInputGenerator(model, [2, 2])
result = Output("result", "TENSOR_FLOAT32", "{2, 2}")
model.Operation("SQUARED_DIFFERENCE_EX", late.getTestNodeInput(), [1.0, -1.0]).To(result)
Example({late.getModelInput(): [4, 4, -2, 0.5], late.getShapeInput(): [2, 2], result: [9, 25, 9, 2.25]})
