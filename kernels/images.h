// A tensor of up to five axes in any order: its sizes and strides along (n, c, d, h, w), from a table.
// A filter has (o, i, d, h, w). images.py writes the table.

typedef struct {
    int n, c;
    int3 space;
    int n_stride, c_stride;
    int3 strides;
} Image;

#define IMAGE_ENTRIES 10

Image image_at(__global const int *table)
{
    const Image image = {table[0], table[1], vload3(0, table + 2), table[5], table[6], vload3(0, table + 7)};
    return image;
}

int offset_in(const Image image, const int n, const int c, const int3 place)
{
    const int3 parts = place * image.strides;
    return n * image.n_stride + c * image.c_stride + parts.x + parts.y + parts.z;
}

// Defines n, c and `place`: the position of element i of a dense image.
#define LOCATE_IN(image)                                                                \
    const int n = i / image.n_stride % image.n, c = i / image.c_stride % image.c;       \
    const int3 place = i / image.strides % image.space
