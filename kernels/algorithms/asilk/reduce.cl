// From the frame to the working picture, where a pixel is the mean of the judged ones in a square of SCALE x SCALE.

#define HAS_ALPHA (CHANNELS % 2 == 0)

typedef struct { floats at[CHANNELS], count; } Sum;

INLINE Sum sum_down(Video video, int x, int top) {
    Sum sum = {{0}, 0};
    for (int row = top; row < lesser(top + SCALE, video.height); row++) {
        if (is_unwatched(video, tile_at(video, x, row))) continue;
        const Pixels pixels = load_pixels(video, 0, tile_at(video, x, row));
        FOR_EACH_CHANNEL(c) sum.at[c] += pixels.judged ? within(pixels.colour.at[c], 0.0f, 255.0f) : ALL(0.0f);
        sum.count += ONE_IF(pixels.judged);
    }
    return sum;
}

#define ADDS_IN_PAIRS (LANES > 1 && (SCALE & (SCALE - 1)) == 0 && SCALE <= 16)
#if ADDS_IN_PAIRS
// At the usual scales a CPU adds neighbours in pairs, which is a few shuffles.
INLINE floats paired(floats left, floats right) {
    return (floats)(left.even, right.even) + (floats)(left.odd, right.odd);
}

INLINE Sum sum_across(Sum *sums) {
    UNROLLED for (int count = SCALE / 2; count; count /= 2) UNROLLED for (int i = 0; i < SCALE / 2; i++) {
        if (i >= count) continue;
        FOR_EACH_CHANNEL(c) sums[i].at[c] = paired(sums[2 * i].at[c], sums[2 * i + 1].at[c]);
        sums[i].count = paired(sums[2 * i].count, sums[2 * i + 1].count);
    }
    return sums[0];
}

INLINE Sum sum_of_squares(Video video, int x, int y) {
    Sum sums[SCALE];
    for (int part = 0; part < SCALE; part++) {
        const int left = x * SCALE + part * LANES;
        sums[part] = left < video.width ? sum_down(video, left, y * SCALE) : (Sum){{0}, 0};
    }
    return sum_across(sums);
}

// Whole squares of bytes, with nothing to clip or leave out.
INLINE bool are_plain_squares(Video video, int x, int y) {
    if (video.black != 0.0f || video.gain != 1.0f) return false;
    if ((x + LANES) * SCALE > video.width || (y + 1) * SCALE > video.height) return false;
    for (int i = 0; (video.roi || video.known) && i < SCALE * SCALE; i++)
        if (is_masked(video, whole_tile(video, x * SCALE + i % SCALE * LANES, y * SCALE + i / SCALE))) return false;
    return true;
}

INLINE Sum sum_of_plain_squares(Video video, int x, int y) {
    const int together = lesser(SCALE, 2);  // rows, so that the work on chroma that they share is done once
    Sum sums[SCALE];
    UNROLLED for (int part = 0; part < SCALE; part++) {
        ints columns[CHANNELS] = {0};
        ROLLED for (int row = 0; row < SCALE / together; row++) UNROLLED for (int down = 0; down < together; down++) {
            const int line = (y * (SCALE / together) + row) * together + down;
            const Raw raw = load_raw(video, 0, whole_tile(video, x * SCALE + part * LANES, line));
            FOR_EACH_CHANNEL(c) columns[c] += to_ints(raw.at[c]);
        }
        FOR_EACH_CHANNEL(c) sums[part].at[c] = to_floats(columns[c]);
        sums[part].count = SCALE;
    }
    return sum_across(sums);
}
#else
// Adds the lanes of the `part`th tile of the frame to those of the working pixels that they lie in.
INLINE floats folded(floats sum, floats columns, int part) {
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        LANE(float, sum, LANES == 1 ? 0 : (uint)(part * LANES + lane) / SCALE) += LANE(float, columns, lane);
    return sum;
}

INLINE Sum sum_of_squares(Video video, int x, int y) {
    Sum sum = {{0}, 0};
    for (int part = 0; part < SCALE && x * SCALE + part * LANES < video.width; part++) {
        const Sum columns = sum_down(video, x * SCALE + part * LANES, y * SCALE);
        FOR_EACH_CHANNEL(c) sum.at[c] = folded(sum.at[c], columns.at[c], part);
        sum.count = folded(sum.count, columns.count, part);
    }
    return sum;
}
#endif

INLINE Shade shade_of(const floats *channels) {
#if CHANNELS < 3
    return (Shade){{channels[0], ALL(0.0f), ALL(0.0f)}};
#else
    return (Shade)SHADE_OF(channels[0], channels[1], channels[2]);
#endif
}

INLINE void put_means(Spot spot, Sum sum) {
    if (SCALE > 1) FOR_EACH_CHANNEL(c) sum.at[c] /= at_least(sum.count, 1.0f);
    const Shade shade = shade_of(sum.at);
    FOR_EACH_PART(c) put_words(spot, LUMA + c, rounded(shade.at[c] * LEVEL_UNITS));
    if (HAS_ALPHA) put_words(spot, ALPHA, rounded(sum.at[CHANNELS - 1] * LEVEL_UNITS));
    put_words(spot, VALID, (sum.count > 0.0f) & 1);
}

INLINE void reduce_row(Video video, Canvas picture, int2 size) {
    const int y = get_global_id(1);
    int left = video.width, right = 0;
    for (int row = y * SCALE; row < lesser((y + 1) * SCALE, video.height); row++) {
        const Span span = watched_span(video, row);
        if (span.left < span.right) left = lesser(left, span.left), right = greater(right, span.right);
    }
    FOR_EACH_COLUMN(x, y < size.y ? size.x : 0) {
        if (!video.roi_is_new && ((x + LANES) * SCALE <= left || x * SCALE >= right)) continue;  // it is blank already
        const Spot spot = {picture, x + MARGIN, y + MARGIN};
#if ADDS_IN_PAIRS && SAMPLE_MAX == 255
        if (are_plain_squares(video, x, y)) {
            put_means(spot, sum_of_plain_squares(video, x, y));
            continue;
        }
#endif
        put_means(spot, sum_of_squares(video, x, y));
    }
}

KERNEL(reduce_frame) {
    const Video video = VIDEO;
    const Canvas canvas = CANVAS(picture, (int2)(width, height), PICTURE_FIELDS);
    WITH_OR_WITHOUT_MASKS(video, reduce_row(video, canvas, size))
}
