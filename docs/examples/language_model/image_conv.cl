// A 3x3 convolution with ReLU, from four channels to four, as mobile runtimes keep them: in RGBA pixels.
// The sampler gives zeros outside the image. `weights` has a pixel for each row, column and input channel.
__constant sampler_t with_border = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

__kernel void conv3x3(__read_only image2d_t input, __read_only image1d_buffer_t weights, const float4 bias,
                      __write_only image2d_t output, const int2 size)
{
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= size.x || at.y >= size.y)
        return;

    float4 sum = bias;
    for (int tap = 0; tap < 9; tap++) {
        const float4 pixel = read_imagef(input, with_border, at + (int2)(tap % 3 - 1, tap / 3 - 1));
        sum += pixel.x * read_imagef(weights, 4 * tap) + pixel.y * read_imagef(weights, 4 * tap + 1);
        sum += pixel.z * read_imagef(weights, 4 * tap + 2) + pixel.w * read_imagef(weights, 4 * tap + 3);
    }
    write_imagef(output, at, fmax(sum, 0.0f));
}
