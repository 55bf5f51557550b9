// The layers of a convolutional network that skips quiet cells. clbgs/stages/network.py describes the memory.
//
// Lanes are output channels. A CPU takes the active pixels of a row a few at a time, so that their sums stay in
// registers and each weight is loaded once for all of them. On a GPU a crew shares the channels of one pixel. Values
// and weights are 16-bit, two inputs to a word, which is twice as fast as floats on a CPU and gives the same bits on
// every device.

#define SPAN (LANES == 1 ? MEMBER_CHANNELS : GROUP)  // channels that a work-item sums together
#define FOR_EACH_SPAN(first, count) for (int first = MEMBER * SPAN; first < (count); first += MEMBERS * SPAN)
#define VECTORS (SPAN / LANES)
#define BATCH (LANES == 1 ? 1 : LANES / 2)
#define HALF_CELL (1 << CELL_LEVEL >> 1)
#define FOR_EACH_PIXEL(p) UNROLLED for (int p = 0; p < BATCH; p++)
#define FOR_EACH_VECTOR(v) UNROLLED for (int v = 0; v < VECTORS; v++)
#define VECTOR_AT(address, v) load_lanes(int, (address) + (v) * LANES)

typedef struct { ints at[BATCH][VECTORS]; } Sums;
typedef struct { int at[BATCH]; } Columns;

typedef struct {
    global const short *source;
    global const int *weights, *projection;
    global short *target, *next;
    global float *results;
    global const uchar *cells;
    int width, height, level, side, inputs, outputs, residual, weights_shift, projected, projection_shift;
} Layer;

#define LAYER(projection, next, results, projected, projection_shift) \
    {source, weights, projection, target, next, results, cells, size.x, size.y, \
     level, side, inputs, outputs, residual, weights_shift, projected, projection_shift}

// Maps have a border of one pixel, which stays zero.
INLINE size_t map_place(int width, int channels, int x, int y) {
    return ((size_t)(y + 1) * (width + 2) + x + 1) * channels;
}

// A pixel is as active as the most active cell that it covers.
INLINE int activity(global const uchar *cells, int width, int level, int x, int y) {
    const int across = width << level >> CELL_LEVEL;
    if (level <= CELL_LEVEL) return cells[(y << level >> CELL_LEVEL) * across + (x << level >> CELL_LEVEL)];
    global const uchar *first = cells + 2 * (y * across + x);
    return greater(greater(first[0], first[1]), greater(first[across], first[across + 1]));
}

typedef int __attribute__((may_alias)) Pair;  // a map is written in halves

#define ACCUMULATE(sums, pairs, places, count, spacing, weights)                                 \
    UNROLLED for (int input = 0; input < (count); input++) FOR_EACH_PIXEL(p) FOR_EACH_VECTOR(v)   \
        sums.at[p][v] +=                                                                          \
            dot_of_halves((ints)((pairs)[places.at[p] + input * (spacing)]), VECTOR_AT((weights) + input * GROUP, v))

// The bias of a channel that has `pairs` pairs of inputs. Its weights follow, each GROUP further on.
INLINE global const int *weights_of(global const int *table, uint channel, int pairs) {
    return table + channel / GROUP * GROUP * (1 + pairs) + (LANES == 1 ? channel % GROUP : 0);
}

INLINE Sums biases(global const int *weights) {
    Sums sums;
    FOR_EACH_PIXEL(p) FOR_EACH_VECTOR(v) sums.at[p][v] = VECTOR_AT(weights, v);
    return sums;
}

// Adds `count` pairs of values from each pixel's place on, times as many rows of weights.
INLINE Sums add_run(Sums sums, global const short *values, Columns places, int count, global const int *weights) {
    for (int done = 0; done < count; done += 8)
        ACCUMULATE(sums, (global const Pair *)values + done, places, 8, 1, weights + done * GROUP);
    return sums;
}

INLINE ints value_at(global const short *values) { return to_ints(load_lanes(short, values)); }
INLINE ints limited(ints value) { return greater(lesser(value, (ints)GREATEST_VALUE), (ints)-GREATEST_VALUE); }

INLINE Columns scaled(Columns columns, int factor) {
    FOR_EACH_PIXEL(p) columns.at[p] *= factor;
    return columns;
}

// A 2x2 layer on the network's input, where each pair of channels for BLOCK pixels lies together.
INLINE Sums sums_from_input(Layer layer, Columns columns, int y, global const int *weights) {
    const int pairs = layer.inputs / 2;
    Sums sums = biases(weights);
    FOR_EACH_PIXEL(p) columns.at[p] = (uint)columns.at[p] * 2 / BLOCK * BLOCK * pairs + (uint)columns.at[p] * 2 % BLOCK;
    for (int row = 0; row < 2; row++) {
        global const Pair *values = (global const Pair *)layer.source + (size_t)(2 * y + row) * 2 * layer.width * pairs;
        for (int done = 0; done < pairs; done += 2) UNROLLED for (int column = 0; column < 2; column++)
            ACCUMULATE(sums, values + done * BLOCK + column, columns, 2, BLOCK,
                       weights + (1 + (2 * row + column) * pairs + done) * GROUP);
    }
    return sums;
}

// A side of 2 halves the map, and a side of 3 keeps its size.
INLINE Sums sums_from_map(Layer layer, Columns columns, int y, global const int *weights) {
    const int stride = 4 - layer.side, reach = layer.side - 2, run = layer.side * layer.inputs / 2;
    Sums sums = biases(weights);
    for (int row = 0; row < layer.side; row++) {
        const size_t first = map_place(layer.width * stride, layer.inputs, -reach, y * stride + row - reach);
        sums = add_run(sums, layer.source + first, scaled(columns, stride * layer.inputs / 2), run,
                       weights + (1 + row * run) * GROUP);
    }
    return sums;
}

INLINE Sums projection_of(Layer layer, Columns columns, int y, int first) {
    const int pairs = layer.outputs / 2;
    global const int *weights = weights_of(layer.projection, first, pairs);
    return add_run(biases(weights), layer.target + map_place(layer.width, layer.outputs, 0, y), scaled(columns, pairs),
                   pairs, weights + GROUP);
}

// Adds a projection of each pixel to its four children in the next finer map.
INLINE void spread_to_children(Layer layer, Columns columns, int count, int y) {
    FOR_EACH_SPAN(first, 4 * layer.projected) {
        const Sums sums = projection_of(layer, columns, y, first);
        const int child = first / layer.projected, row = 2 * y + child / 2;
        FOR_EACH_PIXEL(p) {
            const int x = 2 * columns.at[p] + child % 2;
            if (p >= count) continue;
            if (layer.level > CELL_LEVEL && activity(layer.cells, 2 * layer.width, CELL_LEVEL, x, row) != ACTIVE)
                continue;
            global short *target =
                layer.next + map_place(2 * layer.width, layer.projected, x, row) + first % layer.projected;
            FOR_EACH_VECTOR(v) {
                const ints sum = value_at(target + v * LANES) + (sums.at[p][v] >> layer.projection_shift);
                store_lanes(short, to_shorts(limited(sum)), target + v * LANES);
            }
        }
    }
}

// The network's results are plain pictures. Channel 4 r + c of the last projection is result r of child c.
INLINE global float *result_at(Layer layer, int channel, int x, int y) {
    const size_t row = (size_t)(channel / 4) * 2 * layer.height + 2 * y + channel / 2 % 2;
    return layer.results + row * 2 * layer.width + 2 * x + channel % 2;
}

INLINE void write_results(Layer layer, Columns columns, int y) {
    FOR_EACH_SPAN(first, 4 * RESULTS) {
        const Sums sums = projection_of(layer, columns, y, first);
        floats values[BATCH][VECTORS];
        FOR_EACH_PIXEL(p) FOR_EACH_VECTOR(v)
            values[p][v] = to_floats(sums.at[p][v] >> layer.projection_shift) * (1.0f / VALUE_UNITS);
#if LANES == 1
        FOR_EACH_VECTOR(v) *result_at(layer, first + v, columns.at[0], y) = values[0][v];
#else
        // A CPU has whole cells, whose results lie side by side.
#define RESULT(p, child) LANE(float, values[cell + (p)][(channel + (child)) / LANES], (channel + (child)) % LANES)
        UNROLLED for (int cell = 0; cell < BATCH; cell += HALF_CELL)
            UNROLLED for (int channel = 0; channel < 4 * RESULTS; channel += 2)
                *(global float8 *)result_at(layer, channel, columns.at[cell], y) =
                    (float8)(RESULT(0, 0), RESULT(0, 1), RESULT(1, 0), RESULT(1, 1),
                             RESULT(2, 0), RESULT(2, 1), RESULT(3, 0), RESULT(3, 1));
#endif
    }
}

enum { FIRST, INNER, SPREADING, LAST };

INLINE void convolve(Layer layer, int kind, Columns columns, int y) {
    FOR_EACH_SPAN(first, layer.outputs) {
        global const int *weights = weights_of(layer.weights, first, layer.side * layer.side * layer.inputs / 2);
        const Sums sums =
            kind == FIRST ? sums_from_input(layer, columns, y, weights) : sums_from_map(layer, columns, y, weights);
        FOR_EACH_PIXEL(p) FOR_EACH_VECTOR(v) {
            const size_t place = map_place(layer.width, layer.outputs, columns.at[p], y) + first + v * LANES;
            const ints kept = layer.residual ? value_at(layer.source + place) : (ints)0;
            const ints sum = greater(sums.at[p][v] >> layer.weights_shift, (ints)0) + kept;
            store_lanes(short, to_shorts(lesser(sum, (ints)GREATEST_VALUE)), layer.target + place);
        }
    }
}

// Columns past `count` repeat earlier ones.
INLINE void project(Layer layer, int kind, Columns columns, int count, int y) {
    if (kind == SPREADING) spread_to_children(layer, columns, count, y);
    if (kind == LAST) write_results(layer, columns, y);
}

INLINE void clear_pixel(Layer layer, int kind, int x, int y) {
    global short *target = layer.target + map_place(layer.width, layer.outputs, x, y);
    FOR_EACH_SPAN(first, layer.outputs) FOR_EACH_VECTOR(v) store_lanes(short, (shorts)0, target + first + v * LANES);
    if (kind == LAST) FOR_EACH_SHARE(channel, 4 * RESULTS) *result_at(layer, channel, x, y) = 0.0f;
}

#if LANES == 1
INLINE void run_layer(Layer layer, int kind) {
    const int x = (uint)get_global_id(1) % layer.width, y = (uint)get_global_id(1) / layer.width;
    const int state = y < layer.height ? activity(layer.cells, layer.width, layer.level, x, y) : QUIET;
    if (state == STALE) clear_pixel(layer, kind, x, y);
    if (state == ACTIVE) convolve(layer, kind, (Columns){{x}}, y);
    if (kind >= SPREADING) meet();
    if (state == ACTIVE) project(layer, kind, (Columns){{x}}, 1, y);
}
#else
INLINE void run_layer(Layer layer, int kind) {
    const int y = get_global_id(1), per_cell = layer.level > CELL_LEVEL ? 1 : 1 << (CELL_LEVEL - layer.level);
    for (int x = 0; x < layer.width;) {
        Columns columns;
        int count = 0;
        for (; x < layer.width && count < BATCH; x += per_cell) {
            const int state = activity(layer.cells, layer.width, layer.level, x, y);
            for (int i = 0; state != QUIET && i < per_cell; i++) {
                if (state == ACTIVE) columns.at[count++] = x + i;
                else clear_pixel(layer, kind, x + i, y);
            }
        }
        if (!count) break;
        Columns filled;
        FOR_EACH_PIXEL(p) filled.at[p] = columns.at[p < count ? p : count >= HALF_CELL ? p % HALF_CELL : 0];
        convolve(layer, kind, filled, y);
        project(layer, kind, filled, count, y);
    }
}
#endif

KERNEL(first_layer) { run_layer((Layer)LAYER(0, 0, 0, 0, 0), FIRST); }
KERNEL(inner_layer) { run_layer((Layer)LAYER(0, 0, 0, 0, 0), INNER); }
KERNEL(spreading_layer) { run_layer((Layer)LAYER(projection, next, 0, projected, projection_shift), SPREADING); }
KERNEL(last_layer) { run_layer((Layer)LAYER(projection, 0, next, projected, projection_shift), LAST); }
