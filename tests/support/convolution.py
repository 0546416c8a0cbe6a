"""A pack for forward convolutions, with a fault that needs dilation, groups and an odd width together."""

import json

from tests.support.packs import SOURCE, write_pack

SIZES = "N G IC OC ID OD KD SD PD DD IH OH KH SH PH DH IW OW KW SW PW DW".split()
CONVOLUTION = """\
__kernel void mine(__global const float *src, __global const float *wei, __global float *dst, PARAMETERS)
{
    const int i = get_global_id(0), ow = i % OW, oh = i / OW % OH, od = i / OW / OH % OD;
    const int oc = i / OW / OH / OD % OC, n = i / OW / OH / OD / OC, inputs = IC / G;
    float sum = 0.0f;
    for (int c = 0; c < inputs; c++)
        for (int tap = 0; tap < KD * KH * KW; tap++) {
            const int d = od * SD + tap / KW / KH * DD - PD, h = oh * SH + tap / KW % KH * DH - PH;
            const int w = ow * SW + tap % KW * DW - PW, ic = oc / (OC / G) * inputs + c;
            if (d >= 0 && d < ID && h >= 0 && h < IH && w >= 0 && w < WIDTH)
                sum += src[(((n * IC + ic) * ID + d) * IH + h) * IW + w]
                       * wei[(oc * inputs + c) * KD * KH * KW + tap];
        }
    dst[i] = sum;
}
""".replace("PARAMETERS", ", ".join(f"const int {size}" for size in SIZES))
LOSES_A_COLUMN = "(DW > 1 && G > 1 ? IW & ~1 : IW)"


def write_convolution(folder, width="IW"):
    keys = {
        "op": "conv",
        "features": ["groups", "dilation", "3d"],
        "args": ["src", "wei", "dst", *SIZES],
        "global": ["dst_elements"],
    }
    values = {key: json.dumps(value) for key, value in keys.items()}
    return write_pack(folder, (SOURCE, CONVOLUTION.replace("WIDTH", width)), local="[1]", **values)
