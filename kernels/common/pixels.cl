// Access to frames and masks. Built with CHANNELS, and SAMPLE: the frame's element type.
//
// Kernels see grey, BGR or BGRA. clbgs/declarations/layouts.py defines more where frames lie otherwise:
// CHANNEL_ORDER for swapped channels, SAMPLES_SCATTERED for any other strides, and the YUV_ and CHROMA_ values.

typedef WIDE(SAMPLE) samples;

#define FOREGROUND 255
#define FOR_EACH_CHANNEL(c) UNROLLED for (int c = 0; c < CHANNELS; c++)

#ifdef SAMPLES_ARE_LEVELS
#define BLACK_AND_GAIN 0.0f, 1.0f
#else
#define BLACK_AND_GAIN call->black, call->gain
#endif

// Made of the arguments of a launch that takes video. `roi` and `known` may be null.
#define FIRST_IN(buffer) (buffer + call->skipped_samples + call->strides.first)
#define VIDEO                                                                                                  \
    {FIRST_IN(frames), roi, known, output + call->skipped_output, call->width, call->height, BLACK_AND_GAIN,   \
     call->roi_is_new, call->strides, FIRST_IN(u_samples), FIRST_IN(v_samples)}

typedef struct {
    global const SAMPLE *frames;
    global const uchar *roi, *known;
    global uchar *output;
    int width, height;
    float black, gain;  // (sample - black) * gain is on 0..255
    int roi_is_new;     // or the parameters are
    // The rest is for load_raw, the only way to read `frames`.
    Strides strides;
    global const SAMPLE *u_samples, *v_samples;
} Video;

#define FOR_EACH_FRAME(frame) for (int frame = 0, frame_count = call->length; frame < frame_count; frame++)

// Walks over the tiles that the region of interest touches. For each other tile only `outside` runs, which should
// write the outputs, as `clear_mask` does, and read neither frame nor model.
#if LANES == 1
#define FOR_EACH_WATCHED_TILE(tile, video, outside) \
    FOR_EACH_TILE(tile, video) if (is_unwatched(video, tile)) outside; else
#else
#define FOR_EACH_WATCHED_TILE(tile, video, outside) \
    PASS_OVER_ENDS(span, tile, video, outside)      \
    FOR_TILES_BETWEEN(tile, video, span.left, span.right) if (is_unwatched(video, tile)) outside; else
// Declares the row's `span`. The tiles beyond it need no test, and so are a few times as quick.
#define PASS_OVER_ENDS(span, tile, video, outside)                                                    \
    const Span span = watched_span(video, get_global_id(1));                                          \
    for (int side = 0; video.roi && side < 2; side++)                                                 \
        for (int x = side ? span.right : 0; x + LANES <= (side ? video.width : span.left); x += LANES) { \
            const Tile tile = whole_tile(video, x, get_global_id(1));                                 \
            outside;                                                                                  \
        }                                                                                             \
    if (span.right < video.width) FOR_TILES_BETWEEN(tile, video, video.width & -LANES, video.width) outside;
#endif

// The same, where `shortcut` deals with a whole tile that is plain background, and tells whether it was. `full_step`
// does any tile. On a CPU the shortcuts get a loop of their own, which fits the registers, while other state arrives.
#define TILES_PER_ROUND 16
#if LANES == 1
#define QUIET_TILES_FIRST(tile, video, outside, shortcut, full_step) \
    FOR_EACH_WATCHED_TILE(tile, video, outside) full_step
#else
#define QUIET_TILES_FIRST(tile, video, outside, shortcut, full_step)                                           \
    PASS_OVER_ENDS(span, tile, video, outside)                                                                 \
    for (int x = span.left; x < span.right;) {                                                                 \
        int busy[TILES_PER_ROUND + 1], count = 0;                                                              \
        for (const int end = lesser(x + TILES_PER_ROUND * LANES, span.right & -LANES); x < end; x += LANES) {  \
            Tile tile = whole_tile(video, x, get_global_id(1));                                                \
            if (video.roi) tile = looking_down(video, tile);                                                   \
            if (is_unwatched(video, tile)) outside;                                                            \
            else if (is_masked(video, tile) || !(shortcut)) busy[count++] = x;                                 \
        }                                                                                                      \
        if (x < span.right && x + LANES > span.right) {                                                        \
            const Tile tile = tile_at(video, x, get_global_id(1));                                             \
            if (is_unwatched(video, tile)) outside;                                                            \
            else busy[count++] = x;                                                                            \
            x = video.width;                                                                                   \
        }                                                                                                      \
        for (int index = 0; index < count; index++) {                                                          \
            const Tile tile = tile_at(video, busy[index], get_global_id(1));                                   \
            full_step;                                                                                         \
        }                                                                                                      \
    }
#endif

// The body of a kernel that masks a batch. Both calls may use `video`, `frame`, `step` and `tile`.
#define MASK_EACH_FRAME(shortcut, full_step)                                                 \
    const Video video = VIDEO;                                                               \
    FOR_EACH_FRAME(frame) {                                                                  \
        const Step step = steps[frame];                                                      \
        QUIET_TILES_FIRST(tile, video, clear_mask(video, frame, tile), shortcut, full_step); \
    }

INLINE size_t first_pixel(Video video, int frame, Tile tile) {
    return ((size_t)frame * video.height + tile.y) * video.width + tile.x;
}

typedef struct { samples at[CHANNELS]; } Raw;
typedef struct { floats at[CHANNELS]; } Colour;

INLINE global const SAMPLE *frame_row_at(Video video, int frame, int y) {
    return video.frames + frame * video.strides.frame + y * video.strides.row;
}

// The samples at `row[(x >> shift) * step]` for each x of the tile. Lanes past the edge repeat the last.
INLINE samples load_one_by_one(global const SAMPLE *row, Tile tile, int shift, long step) {
    samples spilled;
    for (int lane = 0; lane < LANES; lane++)
        LANE(SAMPLE, spilled, lane) = row[((tile.x + lesser(lane, tile.pixels - 1)) >> shift) * step];
    return spilled;
}

#if defined(YUV_BLACK)

#if LANES == 8
#define HALF_OF_LANES 4
#define each_twice(values) (values).s00112233
#else
#define HALF_OF_LANES 8
#define each_twice(values) (uchar16)((values).s00112233, (values).s44556677)
#endif

INLINE global const uchar *chroma_row_at(Video video, int is_v, int frame, int y) {
    global const uchar *plane = (is_v ? video.v_samples : video.u_samples) + video.strides.channels[1 + is_v];
    return plane + frame * video.strides.frame + (y >> CHROMA_SHIFT_Y) * video.strides.chroma_rows[is_v];
}

// `place` is 0 for the first of a pair of U and V, and 1 for the second.
INLINE ints load_u_or_v(global const uchar *row, Tile tile, int place) {
    if (LANES == 1 || tile.pixels < LANES || (tile.x & CHROMA_SHIFT_X))
        return to_ints(load_one_by_one(row + place, tile, CHROMA_SHIFT_X, CHROMA_STEP)) - 128;
#if LANES == 1 || !CHROMA_SHIFT_X
    return to_ints(load_lanes(uchar, row + tile.x)) - 128;
#elif CHROMA_STEP == 2
    const uchars pairs = load_lanes(uchar, row + tile.x);
    return to_ints(each_twice(place ? pairs.odd : pairs.even)) - 128;
#else
    return to_ints(each_twice(load_vector(uchar, HALF_OF_LANES, row + tile.x / 2u))) - 128;
#endif
}

INLINE uchars decoded_level(ints sum) {
    const ints capped = lesser(sum, (ints)(255 << YUV_FRACTION_BITS));
    return convert_lanes(uchar, bits_as(uint, greater(capped, (ints)0)) >> YUV_FRACTION_BITS);
}

INLINE Raw load_raw(Video video, int frame, Tile tile) {
    global const uchar *row = frame_row_at(video, frame, tile.y);
    const uchars luma = tile.pixels == LANES ? load_lanes(uchar, row + tile.x) : load_one_by_one(row, tile, 0, 1);
    const int offset = (1 << (YUV_FRACTION_BITS - 1)) - YUV_BLACK * YUV_GAIN;
    const ints grey = greater(to_ints(luma), (ints)YUV_BLACK) * YUV_GAIN + offset;
    global const uchar *u_row = chroma_row_at(video, 0, frame, tile.y);
    global const uchar *v_row = CHROMA_STEP == 2 ? u_row : chroma_row_at(video, 1, frame, tile.y);
    const ints u = load_u_or_v(u_row, tile, V_COMES_FIRST);
    const ints v = load_u_or_v(v_row, tile, CHROMA_STEP - 1 - V_COMES_FIRST);
    const Raw raw = {{decoded_level(grey + u * YUV_BLUE_PER_U),
                      decoded_level(grey + u * YUV_GREEN_PER_U + v * YUV_GREEN_PER_V),
                      decoded_level(grey + v * YUV_RED_PER_V)}};
    return raw;
}

#elif defined(SAMPLES_SCATTERED)

INLINE Raw load_raw(Video video, int frame, Tile tile) {
    const long step = video.strides.pixel;
    Raw raw;
    FOR_EACH_CHANNEL(c) {
        global const SAMPLE *row = frame_row_at(video, frame, tile.y) + video.strides.channels[c];
        if (tile.pixels < LANES) {
            raw.at[c] = load_one_by_one(row, tile, 0, step);
        } else if (step == 1) {
            raw.at[c] = load_lanes(SAMPLE, row + tile.x);
        } else {
            UNROLLED for (int lane = 0; lane < LANES; lane++)
                LANE(SAMPLE, raw.at[c], lane) = row[(tile.x + lane) * step];
        }
    }
    return raw;
}

#else

#ifndef CHANNEL_ORDER
#define CHANNEL_ORDER 0x3210
#endif
#define PLACE_IN_PIXEL(c) (CHANNEL_ORDER >> 4 * (c) & 15)

#if LANES > 1
typedef JOIN(SAMPLE, 8) eight_samples;
typedef struct { eight_samples at[CHANNELS]; } Eight;

INLINE Eight load_eight_pixels(global const SAMPLE *pixel) {
#if CHANNELS == 1
    const Eight eight = {{load_vector(SAMPLE, 8, pixel)}};
#else
    const JOIN(SAMPLE, 16) a = load_vector(SAMPLE, 16, pixel), b = load_vector(SAMPLE, 16, pixel + 8 * CHANNELS - 16);
#if CHANNELS == 2
    const Eight eight = {{a.even, b.odd}};
#elif CHANNELS == 3
    const Eight eight = {
        {(eight_samples)(a.s0369, b.s47ad), (eight_samples)(a.s147a, b.s58be), (eight_samples)(a.s258b, b.s69cf)}};
#else
    const Eight eight = {{(eight_samples)(a.s048c, b.s048c), (eight_samples)(a.s159d, b.s159d),
                          (eight_samples)(a.s26ae, b.s26ae), (eight_samples)(a.s37bf, b.s37bf)}};
#endif
#endif
    return eight;
}
#endif

// Lanes past the edge repeat the row's last pixel.
INLINE Raw load_raw(Video video, int frame, Tile tile) {
    global const SAMPLE *pixel = frame_row_at(video, frame, tile.y) + (long)tile.x * CHANNELS;
    Raw raw;
#if LANES == 1
    FOR_EACH_CHANNEL(c) raw.at[c] = pixel[PLACE_IN_PIXEL(c)];
#else
    if (tile.pixels < LANES) {
        samples spilled[CHANNELS];  // apart from `raw`, which would otherwise live in memory too
        for (int lane = 0; lane < LANES; lane++)
            FOR_EACH_CHANNEL(c) LANE(SAMPLE, spilled[c], lane) = pixel[lesser(lane, tile.pixels - 1) * CHANNELS + c];
        FOR_EACH_CHANNEL(c) raw.at[c] = spilled[PLACE_IN_PIXEL(c)];
        return raw;
    }
#if defined(POCL_WITH_AVX2) && CHANNELS == 3 && SAMPLE_MAX == 255  // Intel's compiler crashes on this
    // With a word for each pixel, a channel is a shift away from the integers that most callers want.
    const uchar16 a = load_vector(uchar, 16, pixel), b = load_vector(uchar, 16, pixel + 8);
    const uint8 words = (uint8)(as_uint4((uchar16)(a.s0122, a.s3455, a.s6788, a.s9abb)),
                                as_uint4((uchar16)(b.s4566, b.s7899, b.sabcc, b.sdeff)));
    FOR_EACH_CHANNEL(c) raw.at[c] = convert_lanes(uchar, words >> 8 * PLACE_IN_PIXEL(c));
#elif LANES == 8
    const Eight eight = load_eight_pixels(pixel);
    FOR_EACH_CHANNEL(c) raw.at[c] = eight.at[PLACE_IN_PIXEL(c)];
#else
    const Eight low = load_eight_pixels(pixel), high = load_eight_pixels(pixel + 8 * CHANNELS);
    FOR_EACH_CHANNEL(c) raw.at[c] = (samples)(low.at[PLACE_IN_PIXEL(c)], high.at[PLACE_IN_PIXEL(c)]);
#endif
#endif
    return raw;
}

#endif

INLINE truth is_marked(global const uchar *image, Video video, Tile tile) {
    global const uchar *pixel = image + first_pixel(video, 0, tile);
    if (tile.pixels == LANES) return to_ints(load_lanes(uchar, pixel)) != 0;
    uchars marks = 0;
    for (int lane = 0; lane < tile.pixels; lane++) LANE(uchar, marks, lane) = pixel[lane];
    return to_ints(marks) != 0;
}

INLINE floats to_level(Video video, floats raw) { return (raw - video.black) * video.gain; }

typedef struct {
    Raw raw;
    Colour colour;  // on 0..255
    truth watched;  // in the frame and in the region of interest
    truth judged;   // also finite and not known foreground: only these may touch the model
} Pixels;

INLINE Pixels load_pixels(Video video, int frame, Tile tile) {
    Pixels pixels;
    pixels.raw = load_raw(video, frame, tile);
    pixels.watched = LANE_NUMBERS < (ints)tile.pixels;
    if (video.roi) pixels.watched &= is_marked(video.roi, video, tile);
    pixels.judged = pixels.watched;
    if (video.known) pixels.judged &= !is_marked(video.known, video, tile);
    FOR_EACH_CHANNEL(c) {
#if SAMPLE_IS_FLOAT
        const truth finite = (bits_as(int, pixels.raw.at[c]) & 0x7f800000) != 0x7f800000;
        pixels.judged &= finite;
        pixels.raw.at[c] = finite ? pixels.raw.at[c] : (floats)video.black;
#endif
        pixels.colour.at[c] = to_level(video, to_floats(pixels.raw.at[c]));
    }
    return pixels;
}

INLINE bool is_unwatched(Video video, Tile tile) { return video.roi && !any_lane(is_marked(video.roi, video, tile)); }

// The columns of a row beyond which the region of interest has nothing. clbgs/opencl/region.py puts them after it.
typedef struct { int left, right; } Span;

INLINE Span watched_span(Video video, int y) {
    if (LANES == 1 || !video.roi) return (Span){0, video.width};
    return ((global const Span *)video.roi)[((size_t)video.width * video.height + 7) / 8 + y];
}

// A region's rows may be too short for a CPU to see what comes next, so what is asked for early is the row below.
INLINE Tile looking_down(Video video, Tile tile) {
    tile.ahead = tiles_per_row(video);
    return tile;
}

// Whether the region of interest or the known foreground takes any of the tile's pixels.
INLINE bool is_masked(Video video, Tile tile) {
    return (video.roi && any_lane(!is_marked(video.roi, video, tile))) ||
           (video.known && any_lane(is_marked(video.known, video, tile)));
}

// Lets the compiler drop the tests of masks, which cost a CPU more than they seem to.
INLINE Video unmasked(Video video) {
    video.roi = video.known = 0;
    return video;
}

// On a CPU, compiles the statement a second time, with `video` redeclared as one that has neither mask.
#define WITH_OR_WITHOUT_MASKS(video, statement)           \
    if (LANES == 1 || video.roi || video.known) {         \
        statement;                                        \
    } else {                                              \
        const Video bare = unmasked(video), video = bare; \
        statement;                                        \
    }

INLINE void store_labels(Video video, int frame, Tile tile, ints labels) {
    global uchar *pixel = video.output + first_pixel(video, frame, tile);
    const uchars bytes = to_uchars(labels);
    if (tile.pixels == LANES) {
        store_lanes(uchar, bytes, pixel);
    } else {
        uchars spilled = bytes;
        for (int lane = 0; lane < tile.pixels; lane++) pixel[lane] = LANE(uchar, spilled, lane);
    }
}

INLINE void clear_mask(Video video, int frame, Tile tile) { store_labels(video, frame, tile, 0); }

// Scores stay on the device, so outside the region of interest they need writing only once.
INLINE void clear_mask_and_scores(Video video, int frame, Tile tile, global floats *scores, float background) {
    clear_mask(video, frame, tile);
    if (video.roi_is_new) scores[tile.index] = background;
}

// Writes `label` for the judged pixels, and what the API promises for the others.
INLINE void store_mask(Video video, int frame, Tile tile, Pixels pixels, ints label) {
    const ints unjudged = pixels.watched ? (ints)FOREGROUND : (ints)0;
    store_labels(video, frame, tile, pixels.judged ? label : unjudged);
}

INLINE samples to_sample(Video video, floats level) {
    floats value = level / video.gain + video.black;
#if SAMPLE_IS_FLOAT
    return value;
#else
    const float rounder = 0x1.8p23f;  // adding it rounds half to even
    value = value > (float)SAMPLE_MIN ? lesser(value, (floats)SAMPLE_MAX) : (floats)SAMPLE_MIN;
    return convert_lanes(SAMPLE, to_ints(value + rounder) - (int)rounder);
#endif
}

// Writes a picture in the frame's own format to `output`.
INLINE void store_raw(Video video, Tile tile, Raw raw) {
    global SAMPLE *pixel = (global SAMPLE *)video.output + first_pixel(video, 0, tile) * CHANNELS;
    if (tile.pixels == LANES) {
        UNROLLED for (int lane = 0; lane < LANES; lane++)
            FOR_EACH_CHANNEL(c) pixel[lane * CHANNELS + c] = LANE(SAMPLE, raw.at[c], lane);
    } else {
        Raw spilled = raw;
        for (int lane = 0; lane < tile.pixels; lane++)
            FOR_EACH_CHANNEL(c) pixel[lane * CHANNELS + c] = LANE(SAMPLE, spilled.at[c], lane);
    }
}

INLINE void store_colour(Video video, Tile tile, Colour colour) {
    Raw raw;
    FOR_EACH_CHANNEL(c) raw.at[c] = to_sample(video, colour.at[c]);
    store_raw(video, tile, raw);
}
