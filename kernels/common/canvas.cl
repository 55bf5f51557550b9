// A canvas holds 16-bit fields for each pixel, as rows x fields x columns. It is a multiple of 16 wide, and its
// outermost pixels are unused, so that a neighbour can always be read.

// It must have no padding, or Mesa copies it through scratch memory, and in loops reads an earlier copy.
typedef struct {
    global short *values;
    long row_length;
    int width, height;
} Canvas;

#define CANVAS(table, area, fields) {(global short *)(table), (fields) * (area).x, (area).x, (area).y}

INLINE global short *field_at(Canvas canvas, int field, int x, int y) {
    return canvas.values + (y * canvas.row_length + (field * canvas.width + x));
}

INLINE ints read_words(Canvas canvas, int field, int x, int y) {
    return to_ints(load_lanes(short, field_at(canvas, field, x, y)));
}

INLINE void write_words(Canvas canvas, int field, int x, int y, ints words) {
    store_lanes(short, to_shorts(words), field_at(canvas, field, x, y));
}

INLINE floats read_field(Canvas canvas, int field, int x, int y) { return to_floats(read_words(canvas, field, x, y)); }

// A homography between canvases, about their centre. A table holds it less the identity, so that zeros are none.
typedef struct { float at[9]; } Motion;

INLINE Motion load_motion(global const float *table) {
    Motion motion;
    UNROLLED for (int i = 0; i < 9; i++) motion.at[i] = table[i] + (i % 4 == 0);
    return motion;
}

INLINE float2 moved_point(Motion m, float2 point) {
    const float2 top = (float2)(m.at[0], m.at[3]) * point.x + (float2)(m.at[1], m.at[4]) * point.y;
    return (top + (float2)(m.at[2], m.at[5])) / (m.at[6] * point.x + m.at[7] * point.y + m.at[8]);
}

INLINE float2 centre_of(Canvas canvas) { return (float2)(canvas.width / 2, canvas.height / 2); }

// Where each lane falls: a pixel, the way from it to the next, and whether its 4x4 surroundings can be read.
typedef struct {
    ints x, y;
    floats right, down;
    truth inside;
    bool is_even;  // the caller knows the lanes' places from the first one's
} Landing;

INLINE Landing landing_at(Canvas canvas, floats x, floats y) {
    Landing landing;
    landing.is_even = false;
    landing.inside = (x >= 2.0f) & (x < canvas.width - 3.0f) & (y >= 2.0f) & (y < canvas.height - 3.0f);
    x = within(x, 2.0f, canvas.width - 3.0f), y = within(y, 2.0f, canvas.height - 3.0f);
    landing.x = to_ints(x), landing.y = to_ints(y);
    landing.right = x - to_floats(landing.x), landing.down = y - to_floats(landing.y);
    return landing;
}

INLINE Landing moved_lanes(Canvas canvas, Motion m, floats x, float y) {
    const float2 centre = centre_of(canvas);
    x -= centre.x, y -= centre.y;
    const floats scale = 1.0f / (m.at[6] * x + (m.at[7] * y + m.at[8]));
    return landing_at(canvas, (m.at[0] * x + (m.at[1] * y + m.at[2])) * scale + centre.x,
                      (m.at[3] * x + (m.at[4] * y + m.at[5])) * scale + centre.y);
}

// Lanes that are shifted by the same whole pixels share their loads, and in a tile most are. A run has the lanes in
// `holds`, for which a load at (x, y) is right.
typedef struct {
    int x, y;
    truth holds, left;
} Run;

INLINE bool next_run(Run *run, ints x, ints y) {
    const uint left = lane_bits(run->left);
    if (!left) return false;
    const int lane = LANES == 1 ? 0 : lowest_bit(left);
    run->x = LANE(int, x, lane) - lane, run->y = LANE(int, y, lane);
    run->holds = run->left & (x - LANE_NUMBERS == run->x) & (y == run->y);
    run->left &= !run->holds;
    return true;
}

#define FOR_EACH_RUN(run, columns, rows, wanted) for (Run run = {0, 0, 0, wanted}; next_run(&run, columns, rows);)

typedef struct { floats at[4]; } Taps;

// Catmull and Rom's cubic.
INLINE Taps taps_for(floats t) {
    const Taps taps = {{t * (-0.5f + t * (1.0f - 0.5f * t)), 1.0f + t * t * (1.5f * t - 2.5f),
                        t * (0.5f + t * (2.0f - 1.5f * t)), t * t * (0.5f * t - 0.5f)}};
    return taps;
}

INLINE floats interpolate(Canvas canvas, int field, Run run, Taps across, Taps down) {
    floats sum = 0.0f;
    // Unrolled, a GPU would keep all sixteen addresses in registers, and spill.
#if LANES == 1
    ROLLED
#else
    UNROLLED
#endif
    for (int row = 0; row < 4; row++) {
        floats line = 0.0f;
        UNROLLED for (int column = 0; column < 4; column++)
            line += across.at[column] * read_field(canvas, field, run.x + column - 1, run.y + row - 1);
        sum += (row == 0 ? down.at[0] : row == 1 ? down.at[1] : row == 2 ? down.at[2] : down.at[3]) * line;
    }
    return sum;
}

// Whether a field is set at the four corners of what `interpolate` reads.
INLINE truth surrounds(Canvas canvas, int field, Run run) {
    truth all_set = run.holds;
    UNROLLED for (int corner = 0; corner < 4; corner++)
        all_set &= read_words(canvas, field, run.x - 1 + 3 * (corner % 2), run.y - 1 + 3 * (corner / 2)) != 0;
    return all_set;
}
