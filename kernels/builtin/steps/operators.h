// In the order of Operator, in descriptors/post_ops.py, and then one that only loads.
enum { ADD, SUB, MUL, DIV, MIN, MAX, GE, GT, LE, LT, EQ, NE, PRELU, SELECT, AND, OR, SQUARED_DIFFERENCE, POWER,
       SECOND };

// In the order of Function, in the same file.
enum { RELU, ABS, CLIP, CLIP_V2, ELU, EXP, GELU_ERF, GELU_TANH, HARDSIGMOID, HARDSWISH, LINEAR, LOG, LOGISTIC,
       MISH, POW, ROUND, SOFT_RELU, SQRT, SQUARE, SWISH, TANH,
       NEGATE, NOT, FLOOR, TRUNCATE, ROUND_AWAY, RSQRT, SIN, COS, ERF, EXPM1, LOG1P };
