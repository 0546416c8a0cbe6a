#pragma once

float clipped(const float x, const float clip)
{
    return clip > 0.0f ? clamp(x, -clip, clip) : x;
}

float logistic(const float x)
{
    return 1.0f / (1.0f + exp(-x));
}
