// Zivkovic and van der Heijden's k nearest neighbours. Built with RING_LENGTH.

enum { SHORT_TERM, MID_TERM, LONG_TERM, RINGS };
#define KEPT (RINGS * RING_LENGTH)

// A pixel writes to a ring when the ring's clock shows the pixel's phase.
typedef struct {
    int clock;      // negative when the model is frozen
    float phases;   // phases are drawn from [0, phases)
    uint draw;      // names this drawing of the phases
} Ring;

typedef struct {
    Ring rings[RINGS];
    float threshold;
    int neighbours;
    float darkest_shadow;
    int shadow_label;  // FOREGROUND when shadows are not detected
} Step;

#define HISTORY_ARGUMENTS global samples *kept, global uchars *oldest

// A kept sample is its channels, then a flag: was it background when it was taken?
#define KEPT_VALUE(slot, value) kept[place(tile, slot, value, CHANNELS + 1)]
#define IS_FLAGGED(slot) (to_ints(KEPT_VALUE(slot, CHANNELS)) != 0)
#define KEPT_LANE(slot, value) ((global SAMPLE *)&KEPT_VALUE(slot, value))[lane]

typedef struct { truth background, familiar; } Verdict;

INLINE Verdict count_neighbours(global const samples *kept, Tile tile, Video video, Pixels pixels, Step step) {
    const float threshold = step.threshold / (video.gain * video.gain);
    ints near = 0, near_and_flagged = 0;
    for (int slot = 0; slot < KEPT && any_lane(pixels.judged & (near_and_flagged < step.neighbours)); slot++) {
        Colour offset;
        FOR_EACH_CHANNEL(c) offset.at[c] = to_floats(KEPT_VALUE(slot, c)) - to_floats(pixels.raw.at[c]);
        const truth is_near = dot_colours(offset, offset) < threshold;
        near += is_near & 1;
        near_and_flagged += is_near & IS_FLAGGED(slot) & 1;
    }
    const Verdict verdict = {near_and_flagged >= step.neighbours, near >= step.neighbours};
    return verdict;
}

INLINE truth is_shadow(global const samples *kept, Tile tile, Video video, truth asking, Colour colour, Step step) {
    ints votes = 0;
    for (int slot = 0; slot < KEPT && any_lane(asking); slot++) {
        Colour background;
        FOR_EACH_CHANNEL(c) background.at[c] = to_level(video, KEPT_VALUE(slot, c));
        const truth flagged = IS_FLAGGED(slot);
        asking &= !(flagged & (dot_colours(background, background) == 0.0f));
        votes += asking & flagged & is_dimmed_copy(colour, background, step.darkest_shadow, step.threshold) & 1;
        asking &= votes < step.neighbours;
    }
    return votes >= step.neighbours;
}

// Hashing the pixel's position spares a plane of phases and makes instances independent.
INLINE truth is_due(Ring ring, uints pixel) {
    uints hash = (pixel ^ ring.draw) * 0x9e3779b1u;
    hash = (hash ^ (hash >> 15)) * 0x85ebca6bu;
    const ints phase = to_ints(to_floats(bits_as(int, hash >> 8)) * (ring.phases * 0x1p-24f));
    return lesser(phase, (ints)255) == ring.clock;
}

// Each ring takes the oldest sample of the next faster one, and the fastest takes the pixel.
INLINE void remember(global samples *kept, global uchars *oldest, Tile tile, Video video, Pixels pixels, truth familiar,
                     Step step) {
    const uints pixel = bits_as(uint, (int)first_pixel(video, 0, tile) + LANE_NUMBERS);
    samples newest[CHANNELS + 1];
    FOR_EACH_CHANNEL(c) newest[c] = pixels.raw.at[c];
    newest[CHANNELS] = convert_lanes(SAMPLE, familiar & 1);
    UNROLLED for (int ring = LONG_TERM; ring >= SHORT_TERM; ring--) {
        global uchar *cursor = (global uchar *)&oldest[place(tile, 0, ring, RINGS)];
        global const uchar *faster_cursor = (global uchar *)&oldest[place(tile, 0, greater(ring - 1, 0), RINGS)];
        FOR_EACH_LANE(lane, pixels.judged & is_due(step.rings[ring], pixel)) {
            const int position = cursor[lane], source = (ring - 1) * RING_LENGTH + faster_cursor[lane];
            UNROLLED for (int value = 0; value <= CHANNELS; value++)
                KEPT_LANE(ring * RING_LENGTH + position, value) =
                    ring == SHORT_TERM ? LANE(SAMPLE, newest[value], lane) : KEPT_LANE(source, value);
            cursor[lane] = position + 1 < RING_LENGTH ? position + 1 : 0;
        }
    }
}

kernel void subtract(VIDEO_ARGUMENTS, HISTORY_ARGUMENTS) {
    const Video video = VIDEO;
    FOR_EACH_FRAME(frame) {
        const Step step = ((constant Step *)steps)[frame];
        FOR_EACH_TILE(tile, video) {
            const Pixels pixels = load_pixels(video, frame, tile);
            const Verdict verdict = count_neighbours(kept, tile, video, pixels, step);
            ints label = verdict.background ? (ints)0 : (ints)FOREGROUND;
            const truth moving = pixels.judged & !verdict.background;
            if (step.shadow_label != FOREGROUND && any_lane(moving))
                label = is_shadow(kept, tile, video, moving, pixels.colour, step) ? (ints)step.shadow_label : label;
            store_mask(video, frame, tile, pixels, label);
            remember(kept, oldest, tile, video, pixels, verdict.familiar, step);
        }
    }
}

kernel void adopt_background(VIDEO_ARGUMENTS, HISTORY_ARGUMENTS) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        for (int slot = 0; slot < KEPT; slot++) {
            FOR_EACH_CHANNEL(c) KEPT_VALUE(slot, c) = pixels.raw.at[c];
            KEPT_VALUE(slot, CHANNELS) = convert_lanes(SAMPLE, pixels.judged & 1);
        }
    }
}

// The first flagged sample, or black.
kernel void draw_background(VIDEO_ARGUMENTS, HISTORY_ARGUMENTS) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        Colour found = {0};
        truth missing = LANE_NUMBERS < (ints)tile.pixels;
        for (int slot = 0; slot < KEPT && any_lane(missing); slot++) {
            const truth first = missing & IS_FLAGGED(slot);
            FOR_EACH_CHANNEL(c) found.at[c] = first ? to_floats(KEPT_VALUE(slot, c)) : found.at[c];
            missing &= !first;
        }
        Raw raw;
        FOR_EACH_CHANNEL(c) raw.at[c] = convert_lanes(SAMPLE, found.at[c]);
        store_raw(video, tile, raw);
    }
}
