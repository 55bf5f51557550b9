// From the frame to the working picture, where a pixel is the mean of the judged ones in a square of SCALE x SCALE.

#define HAS_ALPHA (CHANNELS % 2 == 0)

typedef struct { floats at[CHANNELS], count; } Sum;

INLINE Sum sum_down(Video video, int x, int top) {
    Sum sum = {{0}, 0};
#if LANES > 1 && SAMPLE_MAX == 255
    if (!video.roi && !video.known && video.black == 0.0f && video.gain == 1.0f &&
        x + LANES <= video.width && top + SCALE <= video.height) {
        ushorts words[CHANNELS] = {0};  // plain bytes need no clipping
        for (int row = top; row < top + SCALE; row++) {
            Tile tile = tile_at(video, x & -LANES, row);
            tile.pixels = LANES;
            const Raw raw = load_raw(video, 0, tile);
            FOR_EACH_CHANNEL(c) words[c] += convert_lanes(ushort, raw.at[c]);
        }
        FOR_EACH_CHANNEL(c) sum.at[c] = to_floats(words[c]);
        sum.count = SCALE;
        return sum;
    }
#endif
    for (int row = top; row < lesser(top + SCALE, video.height); row++) {
        if (is_unwatched(video, tile_at(video, x, row))) continue;
        const Pixels pixels = load_pixels(video, 0, tile_at(video, x, row));
        FOR_EACH_CHANNEL(c) sum.at[c] += pixels.judged ? within(pixels.colour.at[c], 0.0f, 255.0f) : ALL(0.0f);
        sum.count += ONE_IF(pixels.judged);
    }
    return sum;
}

// Adds the lanes of the `part`th tile of the frame to those of the working pixels that they lie in.
INLINE floats folded(floats sum, floats columns, int part) {
#if LANES == 1 || SCALE == 1
    return sum + columns;
#else
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        LANE(float, sum, (uint)(part * LANES + lane) / SCALE) += LANE(float, columns, lane);
    return sum;
#endif
}

#if LANES > 1 && (SCALE == 2 || SCALE == 4 || SCALE == 8)
// The usual scales add neighbours in pairs, which is a few shuffles.
INLINE floats paired(floats left, floats right) { return (floats)(left.even + left.odd, right.even + right.odd); }

INLINE Sum sum_of_squares(Video video, int x, int y) {
    Sum sums[SCALE];
    for (int part = 0; part < SCALE; part++) {
        const int left = x * SCALE + part * LANES;
        sums[part] = left < video.width ? sum_down(video, left, y * SCALE) : (Sum){{0}, 0};
    }
    UNROLLED for (int count = SCALE / 2; count; count /= 2) UNROLLED for (int i = 0; i < SCALE / 2; i++) {
        if (i >= count) continue;
        FOR_EACH_CHANNEL(c) sums[i].at[c] = paired(sums[2 * i].at[c], sums[2 * i + 1].at[c]);
        sums[i].count = paired(sums[2 * i].count, sums[2 * i + 1].count);
    }
    return sums[0];
}
#else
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

INLINE void reduce_row(Video video, Canvas picture, int2 size) {
    const int y = get_global_id(1);
    int left = video.width, right = 0;
    for (int row = y * SCALE; row < lesser((y + 1) * SCALE, video.height); row++) {
        const Span span = watched_span(video, row);
        if (span.left < span.right) left = lesser(left, span.left), right = greater(right, span.right);
    }
    FOR_EACH_COLUMN(x, y < size.y ? size.x : 0) {
        Sum sum = {{0}, 0};
        if (LANES == 1 || !video.roi || ((x + LANES) * SCALE > left && x * SCALE < right))
            sum = sum_of_squares(video, x, y);
        if (SCALE > 1) FOR_EACH_CHANNEL(c) sum.at[c] /= at_least(sum.count, 1.0f);
        const Spot spot = {picture, x + MARGIN, y + MARGIN};
        const Shade shade = shade_of(sum.at);
        FOR_EACH_PART(c) put_words(spot, LUMA + c, rounded(shade.at[c] * LEVEL_UNITS));
        if (HAS_ALPHA) put_words(spot, ALPHA, rounded(sum.at[CHANNELS - 1] * LEVEL_UNITS));
        put_words(spot, VALID, (sum.count > 0.0f) & 1);
    }
}

KERNEL(reduce_frame) {
    const Video video = VIDEO;
    const Canvas canvas = CANVAS(picture, (int2)(width, height), PICTURE_FIELDS);
    WITH_OR_WITHOUT_MASKS(video, reduce_row(video, canvas, size))
}
