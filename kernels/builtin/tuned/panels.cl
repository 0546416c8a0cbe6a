// For CPUs. A group is one work item, which computes a block of c in its core's cache. It copies a slice of b into
// panels, and runs strips of a across them with the sums in vector registers. The copies turn every type and layout
// into dense f32, so one program serves them all.
//
// Tunables:
//   WIDTH                      floats in a vector
//   STRIP_ROWS, PANEL_VECTORS  the sums that stay in registers
//   DEPTH                      terms in a slice
// A block has at most MOST_ROWS x MOST_COLUMNS elements, in whole strips and panels.

#define PANEL (PANEL_VECTORS * WIDTH)

// Copies `count` elements that lie `step` apart to places that lie `pitch` apart.
static inline void copy(__local float *to, const int pitch, __global const uchar *data, const int type,
                        const int first, const int step, const int count)
{
    int i = 0;
    for (; step == 1 && i + WIDTH <= count; i += WIDTH) {
        float some[WIDTH];
        WIDE(vstore)(load_wide(data, type, first + i, false), 0, some);
        EACH(j, WIDTH) to[(i + j) * pitch] = some[j];
    }
    for (; i < count; i++)
        to[i * pitch] = load_stored(data, type, first + i * step);
}

// panels[p][k][j] = b[k, p * PANEL + j], with zeros past `width`. It reads along b's contiguous axis.
static inline void fill_panels(__local wide *panels, OPERAND(b), const int width, const int terms)
{
    const int whole = b_outer == 1 ? width / PANEL : 0;
    for (int k = 0; k < terms; k++)
        for (int p = 0; p < whole; p++)
            EACH(v, PANEL_VECTORS) panels[(p * DEPTH + k) * PANEL_VECTORS + v] =
                load_wide(b, b_type, b_at + k * b_inner + p * PANEL + v * WIDTH, false);
    for (int j = whole * PANEL; j < CEIL_DIV(width, PANEL) * PANEL; j++) {
        __local float *column = (__local float *)panels + j / PANEL * DEPTH * PANEL + j % PANEL;
        if (j < width)
            copy(column, PANEL, b, b_type, b_at + j * b_outer, b_inner, terms);
        else
            for (int k = 0; k < terms; k++)
                column[k * PANEL] = 0.0f;
    }
}

// The same for a listed b, which is f32. Where a vector's columns are adjacent, it is one load.
static inline void gather_panels(__local wide *panels, OPERAND(b), LIST(b_terms), LIST(b_columns), const int width,
                                 const int terms)
{
    for (int v = 0; v < CEIL_DIV(width, PANEL) * PANEL_VECTORS; v++) {
        __local wide *to = panels + v / PANEL_VECTORS * DEPTH * PANEL_VECTORS + v % PANEL_VECTORS;
        int places[WIDTH];
        bool adjacent = true;
        EACH(j, WIDTH) {
            places[j] = b_at + b_columns[min(v * WIDTH + j, width - 1)];
            adjacent &= places[j] == places[0] + j;
        }
        for (int k = 0; k < terms; k++) {
            __global const float *from = (__global const float *)b + b_terms[k];
            if (adjacent)
                to[k * PANEL_VECTORS] = WIDE(vload)(0, from + places[0]);
            else
                EACH(j, WIDTH) ((__local float *)(to + k * PANEL_VECTORS))[j] = from[places[j]];
        }
    }
}

static inline void multiply(__local wide *block, __local const float *strip, __local const wide *panel,
                            const int terms, const bool is_first)
{
    wide sums[STRIP_ROWS][PANEL_VECTORS];
    EACH(r, STRIP_ROWS) EACH(v, PANEL_VECTORS) sums[r][v] = is_first ? 0.0f : block[r * MOST_COLUMNS / WIDTH + v];
    #pragma unroll 2
    for (int k = 0; k < terms; k++)
        EACH(r, STRIP_ROWS) EACH(v, PANEL_VECTORS) sums[r][v] += strip[r * DEPTH + k] * panel[k * PANEL_VECTORS + v];
    EACH(r, STRIP_ROWS) EACH(v, PANEL_VECTORS) block[r * MOST_COLUMNS / WIDTH + v] = sums[r][v];
}

// The hint stops Intel's CPU compiler from taking the vectors apart to spread work items over its lanes.
__attribute__((vec_type_hint(wide))) __attribute__((reqd_work_group_size(1, 1, 1)))
__kernel void product_panels(ARGUMENTS, const int block_rows, const int block_columns)
{
    __local wide block[MOST_ROWS][MOST_COLUMNS / WIDTH], panels[MOST_COLUMNS / WIDTH * DEPTH];
    __local float strip[STRIP_ROWS * DEPTH];
    if (rows == 0)
        return;
    LOCATE(block_rows, block_columns);
    const int height = min(block_rows, rows - first_row), width = min(block_columns, columns - first_column);

    for (int k = first_k; k < end_k; k += DEPTH) {
        const int terms = min(DEPTH, end_k - k);
        if (b_is_listed)
            gather_panels(panels, b, b_type, b_at, 0, 0, b_terms + k, b_columns + first_column, width, terms);
        else
            fill_panels(panels, b, b_type, b_at + first_column * b_outer + k * b_inner, b_outer, b_inner, width, terms);
        for (int top = 0; top < height; top += STRIP_ROWS) {
            // Rows past the end repeat the last one, and are not stored.
            for (int r = 0; r < STRIP_ROWS; r++) {
                const int row = first_row + min(top + r, height - 1);
                copy(strip + r * DEPTH, 1, a, a_type, a_at + row * a_outer + k * a_inner, a_inner, terms);
            }
            for (int p = 0; p * PANEL < width; p++)
                multiply(block[top] + p * PANEL_VECTORS, strip, panels + p * DEPTH * PANEL_VECTORS, terms, k == first_k);
        }
    }

    const bool is_plain = c_type == TYPE_F32 && c_across == 1 && !c_is_listed && (!has_bias || bias_across <= 1);
    for (int r = 0; r < height; r++) {
        const int row = first_row + r;
        int j = 0;
        for (; is_plain && j + WIDTH <= width; j += WIDTH) {
            wide sum = block[r][j / WIDTH];
            if (has_bias) {
                const int at = AT(bias, row, first_column + j);
                sum += bias_across ? load_wide(bias, bias_type, at, false) : load_stored(bias, bias_type, at);
            }
            WIDE(vstore)(sum, 0, (__global float *)c + AT(c, row, first_column + j));
        }
        for (; j < width; j++)
            STORE_RESULT(row, first_column + j, ((__local float *)block[r])[j]);
    }
}
