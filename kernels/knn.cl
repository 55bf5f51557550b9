// Zivkovic and van der Heijden's k nearest neighbours. Built with RING_LENGTH.

enum { SHORT_TERM, MID_TERM, LONG_TERM, RINGS };
#define SLOTS_AT_ONCE RINGS  // any divisor of the number of slots would do

// Every pixel writes once in each of a ring's periods, and all to the same slot, at a moment set by a lot.
typedef struct {
    uint draw;                // odd; makes this period's lots
    uint first_lot, end_lot;  // the lots that are due in this frame
    int slot;
} Ring;

typedef struct {
    Ring rings[RINGS];
    int slots;  // a compiler that knew this would unroll the loops until registers spill
    float threshold;
    int neighbours;
    float darkest_shadow;
    int shadow_label;  // FOREGROUND when shadows are not detected
} Step;

// A kept sample is its channels, then a flag: was it background when it was taken?
#define KEPT(slot, value) kept[place(tile, slot, value, CHANNELS + 1)]
#define IS_FLAGGED(slot) (to_ints(KEPT(slot, CHANNELS)) != 0)
#define FOR_EACH_VALUE(value) UNROLLED for (int value = 0; value <= CHANNELS; value++)

INLINE void fetch_slot(global const samples *kept, Tile tile, int slot) {
    UNROLLED for (int byte = 0; byte < (CHANNELS + 1) * (int)sizeof(samples); byte += 64)
        fetch_early((global const uchar *)&KEPT(slot, 0) + byte);
}

typedef struct { ints near, near_and_flagged; } Tally;

INLINE Tally count_slot(Tally tally, global const samples *kept, Tile tile, int slot, Raw pixel, float threshold) {
    Colour offset;
    FOR_EACH_CHANNEL(c) offset.at[c] = to_floats(KEPT(slot, c)) - to_floats(pixel.at[c]);
    const truth is_near = dot_colours(offset, offset) < threshold;
    tally.near += is_near & 1;
    tally.near_and_flagged += is_near & IS_FLAGGED(slot) & 1;
    return tally;
}

// Stops once every pixel has enough neighbours, which the first few samples usually give.
INLINE Tally count_neighbours(global const samples *kept, Tile tile, Video video, Pixels pixels, Step step) {
    const float threshold = step.threshold / (video.gain * video.gain);
    Tally tally = {0};
    int slot = 0;
    do {
        UNROLLED for (int i = 0; i < SLOTS_AT_ONCE; i++)
            tally = count_slot(tally, kept, tile, slot++, pixels.raw, threshold);
    } while (slot < step.slots && any_lane(pixels.judged & (tally.near_and_flagged < step.neighbours)));
    // The tile below will probably need as many.
    tile.index += tiles_per_row(video);
    for (int later = SLOTS_AT_ONCE; later < slot; later++) fetch_slot(kept, tile, later);
    return tally;
}

INLINE truth is_shadow(global const samples *kept, Tile tile, Video video, truth asking, Colour colour, Step step) {
    ints votes = 0;
    for (int slot = 0; slot < step.slots && any_lane(asking); slot++) {
        Colour background;
        FOR_EACH_CHANNEL(c) background.at[c] = to_level(video, KEPT(slot, c));
        const truth flagged = IS_FLAGGED(slot);
        asking &= !(flagged & (dot_colours(background, background) == 0.0f));
        votes += asking & flagged & is_dimmed_copy(colour, background, step.darkest_shadow, step.threshold) & 1;
        asking &= votes < step.neighbours;
    }
    return votes >= step.neighbours;
}

// Hashing the pixel's position spares a plane of random numbers and makes instances independent.
INLINE uints pixel_hash(Video video, Tile tile) {
    const uints hash = bits_as(uint, (int)first_pixel(video, 0, tile) + LANE_NUMBERS + 1) * 0x9e3779b1u;
    return hash ^ (hash >> 15);
}

INLINE uints lot_of(uints hash, Ring ring) { return hash * ring.draw >> 2; }
INLINE truth is_due(uints hash, Ring ring) {
    return lot_of(hash, ring) - ring.first_lot < ring.end_lot - ring.first_lot;
}
INLINE int slot_after(int slot) { return (slot + 1) % RING_LENGTH ? slot + 1 : slot + 1 - RING_LENGTH; }

// ?: on samples needs a condition of their width.
#define FOR_SAMPLES(holds) (convert_lanes(SAMPLE, (holds) & 1) != (samples)0)

// Each ring takes the oldest sample of the next faster one, and the fastest takes the pixel.
INLINE void remember(global samples *kept, Tile tile, Video video, Pixels pixels, truth familiar, Step step) {
    const uints hash = pixel_hash(video, tile);
    UNROLLED for (int ring = LONG_TERM; ring >= SHORT_TERM; ring--) {
        const truth due = pixels.judged & is_due(hash, step.rings[ring]);
        if (LANES == 1 && !any_lane(due)) continue;  // a CPU loses more by a wrong guess than by the work
        const int slot = step.rings[ring].slot;
        const Ring faster = step.rings[greater(ring - 1, 0)];
        const truth has_written = lot_of(hash, faster) < faster.first_lot;
        FOR_EACH_VALUE(value) {
            const samples arriving =
                ring != SHORT_TERM
                    ? (FOR_SAMPLES(has_written) ? KEPT(slot_after(faster.slot), value) : KEPT(faster.slot, value))
                : value < CHANNELS ? pixels.raw.at[lesser(value, CHANNELS - 1)]
                                   : convert_lanes(SAMPLE, familiar & 1);
            KEPT(slot, value) = FOR_SAMPLES(due) ? arriving : KEPT(slot, value);
        }
    }
}

INLINE void fetch_usual_slots(global const samples *kept, Tile tile, Step step) {
    UNROLLED for (int slot = 0; slot < SLOTS_AT_ONCE; slot++) fetch_slot(kept, tile, slot);
    UNROLLED for (int ring = 0; ring < RINGS; ring++) {
        fetch_slot(kept, tile, step.rings[ring].slot);
        if (ring != LONG_TERM) fetch_slot(kept, tile, slot_after(step.rings[ring].slot));
    }
}

kernel void subtract(VIDEO_ARGUMENTS, global samples *kept) {
    const Video video = VIDEO;
    FOR_EACH_FRAME(frame) {
        const Step step = ((constant Step *)steps)[frame];
        FOR_EACH_TILE(tile, video) {
            fetch_usual_slots(kept, tile_ahead(video, tile), step);
            const Pixels pixels = load_pixels(video, frame, tile);
            const Tally tally = count_neighbours(kept, tile, video, pixels, step);
            const truth moving = pixels.judged & (tally.near_and_flagged < step.neighbours);
            ints label = moving ? (ints)FOREGROUND : (ints)0;
            if (step.shadow_label != FOREGROUND && any_lane(moving))
                label = is_shadow(kept, tile, video, moving, pixels.colour, step) ? (ints)step.shadow_label : label;
            store_mask(video, frame, tile, pixels, label);
            remember(kept, tile, video, pixels, tally.near >= step.neighbours, step);
        }
    }
}

kernel void adopt_background(VIDEO_ARGUMENTS, global samples *kept) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        for (int slot = 0; slot < RINGS * RING_LENGTH; slot++) {
            FOR_EACH_CHANNEL(c) KEPT(slot, c) = pixels.raw.at[c];
            KEPT(slot, CHANNELS) = convert_lanes(SAMPLE, pixels.judged & 1);
        }
    }
}

// The first flagged sample, or black.
kernel void draw_background(VIDEO_ARGUMENTS, global const samples *kept) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        Raw found = {0};
        truth missing = LANE_NUMBERS < (ints)tile.pixels;
        for (int slot = 0; slot < RINGS * RING_LENGTH && any_lane(missing); slot++) {
            const truth first = missing & IS_FLAGGED(slot);
            FOR_EACH_CHANNEL(c) found.at[c] = FOR_SAMPLES(first) ? KEPT(slot, c) : found.at[c];
            missing &= !first;
        }
        store_raw(video, tile, found);
    }
}
