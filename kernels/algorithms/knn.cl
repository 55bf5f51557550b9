// Zivkovic and van der Heijden's k nearest neighbours. Built with RING_LENGTH, and with WORD and WORDS: what
// a kept sample is packed into.

enum { SHORT_TERM, MID_TERM, LONG_TERM, RINGS };
// Any divisor of the number of slots would do. A CPU gains by guessing fewer branches.
#define SLOTS_AT_ONCE (LANES > 1 && RING_LENGTH > RINGS && RING_LENGTH <= 8 ? RING_LENGTH : RINGS)

// A kept sample is its channels from the lowest bits up, then a flag: was it background when it was taken?
typedef WIDE(WORD) words;
typedef struct { uints at[WORDS]; } Kept;

#define KEPT(slot, word) kept[place(tile, slot, word, DEPTH_OF_packed_samples)]
#define FOR_EACH_WORD(word) UNROLLED for (int word = 0; word < WORDS; word++)
#define SAMPLE_BITS (8 * (int)sizeof(SAMPLE))
#define WORD_OF(value) ((value) * SAMPLE_BITS / 32)
#define SHIFT_OF(value) ((value) * SAMPLE_BITS % 32)

INLINE Kept pack(Raw raw, truth flagged) {
    Kept sample = {{0}};
    FOR_EACH_CHANNEL(c) {
#if SAMPLE_IS_FLOAT
        sample.at[c] = bits_as(uint, raw.at[c]);
#else
        sample.at[WORD_OF(c)] |= bits_as(uint, to_ints(raw.at[c]) & (SAMPLE_MAX - SAMPLE_MIN)) << SHIFT_OF(c);
#endif
    }
    sample.at[WORD_OF(CHANNELS)] |= bits_as(uint, flagged & 1) << SHIFT_OF(CHANNELS);
    return sample;
}

INLINE floats channel_of(Kept sample, int c) {
#if SAMPLE_IS_FLOAT
    return bits_as(float, sample.at[c]);
#else
    const uints on_top = sample.at[WORD_OF(c)] << (32 - SAMPLE_BITS - SHIFT_OF(c));
    const int below = 32 - SAMPLE_BITS;
    return to_floats(SAMPLE_MIN < 0 ? bits_as(int, on_top) >> below : bits_as(int, on_top >> below));
#endif
}

INLINE truth is_flagged(Kept sample) { return bits_as(int, sample.at[WORD_OF(CHANNELS)]) >= 1 << SHIFT_OF(CHANNELS); }

INLINE Kept either(truth first, Kept a, Kept b) {
    FOR_EACH_WORD(word) a.at[word] = first ? a.at[word] : b.at[word];
    return a;
}

INLINE Kept load_slot(global const words *kept, Tile tile, int slot) {
    Kept sample;
    FOR_EACH_WORD(word) sample.at[word] = convert_lanes(uint, KEPT(slot, word));
    return sample;
}

INLINE void store_slot(global words *kept, Tile tile, int slot, Kept sample) {
    FOR_EACH_WORD(word) WHOLE(KEPT(slot, word)) = convert_lanes(WORD, sample.at[word]);
}

INLINE void fetch_slot(global const words *kept, Tile tile, int slot) {
    fetch_bytes(&KEPT(slot, 0), WORDS * sizeof(words));
}

typedef struct { ints near, near_and_flagged; } Tally;

INLINE floats squared_distance(Kept sample, Raw pixel) {
#if SAMPLE_MAX == 255 && CHANNELS >= 3
    const uint even = 0x00ff00ff, odd = CHANNELS == 3 ? 0xff : even;
    const uints a = sample.at[0], b = pack(pixel, 0).at[0];
    return to_floats(squared_gap_of_halves(a & even, b & even) + squared_gap_of_halves(a >> 8 & odd, b >> 8 & odd));
#else
    Colour offset;
    FOR_EACH_CHANNEL(c) offset.at[c] = channel_of(sample, c) - to_floats(pixel.at[c]);
    return dot_colours(offset, offset);
#endif
}

INLINE Tally count_sample(Tally tally, Kept sample, Raw pixel, Video video, Step step) {
    const truth is_near = squared_distance(sample, pixel) < step.threshold / (video.gain * video.gain);
    tally.near += is_near & 1;
    tally.near_and_flagged += is_near & is_flagged(sample) & 1;
    return tally;
}

// Stops once every pixel has enough neighbours.
INLINE Tally count_neighbours(global const words *kept, Tile tile, Video video, Pixels pixels, Step step) {
    Tally tally = {0};
    int slot = 0;
    do {
        UNROLLED for (int i = 0; i < SLOTS_AT_ONCE; i++)
            tally = count_sample(tally, load_slot(kept, tile, slot++), pixels.raw, video, step);
    } while (slot < step.slots && any_lane(pixels.judged & (tally.near_and_flagged < step.neighbours)));
    return tally;
}

// Counts a sample for or against a shadow. A black one that is flagged ends the pixel's count, as in cv2.
INLINE ints shadow_vote(truth *asking, Kept sample, Video video, Colour colour, Step step) {
    Colour background;
    FOR_EACH_CHANNEL(c) background.at[c] = to_level(video, channel_of(sample, c));
    const truth flagged = is_flagged(sample);
    *asking &= !(flagged & (dot_colours(background, background) == 0.0f));
    return *asking & flagged & is_dimmed_copy(colour, background, step.darkest_shadow, step.threshold) & 1;
}

INLINE truth is_shadow(global const words *kept, Tile tile, Video video, truth asking, Colour colour, Step step) {
    ints votes = 0;
    for (int slot = 0; slot < step.slots && any_lane(asking & (votes < step.neighbours));)
        UNROLLED for (int i = 0; i < SLOTS_AT_ONCE; i++)
            votes += shadow_vote(&asking, load_slot(kept, tile, slot++), video, colour, step);
    return votes >= step.neighbours;
}

// Hashing the pixel's position spares a plane of random numbers and makes instances independent.
INLINE uints pixel_hash(Video video, Tile tile) {
    const uints hash = bits_as(uint, (int)first_pixel(video, 0, tile) + LANE_NUMBERS + 1) * 0x9e3779b1u;
    return hash ^ (hash >> 15);
}

INLINE ints lot_of(uints hash, Ring ring) { return bits_as(int, hash * (uint)ring.draw >> 2); }

// Each ring takes the oldest sample of the next faster one, and the fastest takes the pixel.
INLINE void remember(global words *kept, Tile tile, Video video, Pixels pixels, truth familiar, Step step) {
    const uints hash = pixel_hash(video, tile);
    UNROLLED for (int number = LONG_TERM; number >= SHORT_TERM; number--) {
        const Ring ring = step.rings[number], faster = step.rings[greater(number - 1, 0)];
        const truth due = pixels.judged & !(lot_of(hash, ring) < ring.first_lot) & (lot_of(hash, ring) < ring.end_lot);
        if (LANES == 1 && !any_lane(due)) continue;  // a CPU loses more by a wrong guess than by the work
        const Kept arriving = number == SHORT_TERM
                                  ? pack(pixels.raw, familiar)
                                  : either(lot_of(hash, faster) < faster.first_lot,
                                           load_slot(kept, tile, faster.next_slot), load_slot(kept, tile, faster.slot));
        store_slot(kept, tile, ring.slot, either(due, arriving, load_slot(kept, tile, ring.slot)));
    }
}

INLINE void subtract_tile(global words *kept, Tile tile, Video video, int frame, Step step) {
    const Pixels pixels = load_pixels(video, frame, tile);
    const Tally tally = count_neighbours(kept, tile, video, pixels, step);
    const truth moving = pixels.judged & (tally.near_and_flagged < step.neighbours);
    ints label = moving ? (ints)FOREGROUND : (ints)0;
    if (step.shadow_label != FOREGROUND && any_lane(moving))
        label = is_shadow(kept, tile, video, moving, pixels.colour, step) ? (ints)step.shadow_label : label;
    store_mask(video, frame, tile, pixels, label);
    remember(kept, tile, video, pixels, tally.near >= step.neighbours, step);
}

// A tile is quiet if the slots that `remember` reads anyway give every pixel enough neighbours.
INLINE bool subtract_quiet_tile(global words *kept, Tile tile, Video video, int frame, Step step) {
    const Pixels pixels = load_pixels(unmasked(video), frame, tile);
    Tally tally = {0};
    // In a ring of one, the next slot is the same slot, which must not vote twice.
    UNROLLED for (int turn = 0; turn < 2 * RINGS - 1; turn += RING_LENGTH > 1 ? 1 : 2) {
        const int slot = turn % 2 ? step.rings[turn / 2].next_slot : step.rings[turn / 2].slot;
        fetch_slot(kept, tile_ahead(tile), slot);
        tally = count_sample(tally, load_slot(kept, tile, slot), pixels.raw, video, step);
    }
    if (any_lane(!pixels.judged | (tally.near_and_flagged < step.neighbours))) {
        for (int slot = 0; slot < step.slots; slot++) fetch_slot(kept, tile, slot);
        return false;
    }
    store_labels(video, frame, tile, 0);
    remember(kept, tile, video, pixels, in_every_lane(true), step);
    return true;
}

KERNEL(subtract) {
    MASK_EACH_FRAME(subtract_quiet_tile(packed_samples, tile, video, frame, step),
                    subtract_tile(packed_samples, tile, video, frame, step))
}

KERNEL(adopt_background) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        for (int slot = 0; slot < RINGS * RING_LENGTH; slot++)
            store_slot(packed_samples, tile, slot, pack(pixels.raw, pixels.judged));
    }
}

// The first flagged sample, or black.
KERNEL(draw_background) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        Kept found = {{0}};
        truth missing = LANE_NUMBERS < (ints)tile.pixels;
        for (int slot = 0; slot < RINGS * RING_LENGTH && any_lane(missing); slot++) {
            const Kept sample = load_slot(packed_samples, tile, slot);
            found = either(missing & is_flagged(sample), sample, found);
            missing &= !is_flagged(sample);
        }
        Raw raw;
        FOR_EACH_CHANNEL(c) raw.at[c] = convert_lanes(SAMPLE, channel_of(found, c));
        store_raw(video, tile, raw);
    }
}
