// What the forward and backward cells share. descriptors/rnn.py gives the tensors' shapes.
//
// A cell kernel does the elementwise part of one step, with a work item for each (batch row, channel).
// The matrix products around it are gemm's.

// In the order of Activation, in descriptors/rnn.py.
enum { RELU, TANH, LOGISTIC };

// Which step a launch is. `stack` counts (layer, direction) pairs. `linear` is Rnn.linear_step.
#define STEP const int batch, const int hidden, const int steps, const int stack, const int t, const float linear

// A [batch, channel] matrix that is in another tensor at the ends of a stack than in its middle.
#define BLOCK(name) __global const float *name, const int name##_at, const int name##_pitch
#define READ(name) name[name##_at + b * name##_pitch + j]

// The same, in any storage type.
#define STATE(name) __global const uchar *name, const int name##_at, const int name##_pitch, const int name##_type
#define LOAD(name) load_stored(name, name##_type, name##_at + b * name##_pitch + j)

// Opens a cell kernel. Defines b and j, the row in the workspace, and the index in a state tensor.
#define LOCATE                                          \
    if ((int)get_global_id(0) >= batch * hidden)        \
        return;                                         \
    const int b = (int)get_global_id(0) / hidden;       \
    const int j = (int)get_global_id(0) % hidden;       \
    const int row = (stack * steps + t) * batch + b;    \
    const int state = row * hidden + j

// Index of gate `gate` for channel j, in a tensor with `count` gates to a row.
#define GATE(in_row, count, gate) (((in_row) * (count) + (gate)) * hidden + j)

// A product with one of an LSTM's peephole weights, if it has any.
#define PEEK(number, at) (peephole ? peephole[GATE(stack, 3, number)] * (at) : 0.0f)

// The share of the update gate that an AUGRU's attention leaves. Without attention, all.
#define UNATTENDED (attention ? 1.0f - attention[t * batch + b] : 1.0f)

// A cell's functions are numbered by their gates, and an LSTM's cell state comes after those.
#define CELL_STATE 4
#define FUNCTION(number, function, z) (linear != 0.0f ? ((number) + 1) * linear * (z) : function(z))

bool is_quantized(const int type)
{
    return type == TYPE_U8 || type == TYPE_S8;
}

float logistic(const float z)
{
    return 1.0f / (1.0f + exp(-z));
}

// The slopes of the two functions, from their outputs.
float logistic_slope(const float y)
{
    return y * (1.0f - y);
}

float tanh_slope(const float y)
{
    return 1.0f - y * y;
}
