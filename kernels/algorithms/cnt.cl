// Zeevi's CNT, as cv2.bgsegm has it. Built with GREY_IS_BYTE, which is 0 where levels have fractions.

#pragma OPENCL FP_CONTRACT OFF

#if GREY_IS_BYTE
#define GREY uchar
typedef ints levels;
#define to_levels to_ints
#else
#define GREY float
typedef floats levels;
#define to_levels to_floats
#endif

typedef struct {
    levels previous, familiar, background;
    ints streak;  // frames for which the pixel has hardly changed
    ints credit;  // of the familiar level
} Tally;

#define GREY_AT(value) greys[place(tile, 0, value, DEPTH_OF_greys)]
#define COUNT_AT(value) counts[place(tile, 0, value, DEPTH_OF_counts)]

INLINE Tally load_tally(global WIDE(GREY) *greys, global ints *counts, Tile tile) {
    const Tally tally = {to_levels(GREY_AT(0)), to_levels(GREY_AT(1)), to_levels(GREY_AT(2)), COUNT_AT(0), COUNT_AT(1)};
    return tally;
}

INLINE void store_tally(global WIDE(GREY) *greys, global ints *counts, Tile tile, truth where, Tally tally) {
    const Tally old = load_tally(greys, counts, tile);
    GREY_AT(0) = convert_lanes(GREY, where ? tally.previous : old.previous);
    GREY_AT(1) = convert_lanes(GREY, where ? tally.familiar : old.familiar);
    GREY_AT(2) = convert_lanes(GREY, where ? tally.background : old.background);
    COUNT_AT(0) = where ? tally.streak : old.streak;
    COUNT_AT(1) = where ? tally.credit : old.credit;
}

// BT.601 luma in 15 bits, as cv2.cvtColor rounds it.
INLINE levels grey_of(Pixels pixels) {
#if GREY_IS_BYTE
#define LEVEL(c) to_ints(pixels.raw.at[c])
#else
#define LEVEL(c) pixels.colour.at[c]
#endif
#if CHANNELS < 3
    return LEVEL(0);
#elif GREY_IS_BYTE
    return (3735 * LEVEL(0) + 19235 * LEVEL(1) + 9798 * LEVEL(2) + (1 << 14)) >> 15;
#else
    return (3735.0f * LEVEL(0) + 19235.0f * LEVEL(1) + 9798.0f * LEVEL(2)) * 0x1p-15f;
#endif
}

INLINE truth is_within(levels a, levels b, float change) {
    const levels bound = to_levels((floats)change);
    return (a - b < bound) & (b - a < bound);
}

INLINE ints counted_up(ints count, int most) { return count + ((count < most) & 1); }

// These two tell where the pixel is background.
INLINE truth count_streak(Tally *tally, levels grey, Step step) {
    const truth steady = is_within(grey, tally->previous, step.steady_change);
    const truth settled = steady & (tally->streak == step.least_count - 1);
    tally->streak = steady ? (settled ? tally->streak : counted_up(tally->streak, INT_MAX)) : (ints)0;
    tally->background = settled ? tally->previous : tally->background;
    return settled;
}

INLINE truth count_with_history(Tally *tally, levels grey, Step step) {
    const truth familiar = is_within(grey, tally->familiar, step.familiar_change);
    const truth steady = !familiar & is_within(grey, tally->previous, step.steady_change);
    tally->streak = steady ? counted_up(tally->streak, step.greatest_count) : (ints)0;
    const truth challenges = steady & (tally->streak > step.least_count);
    const truth takes_over = challenges & (tally->streak >= tally->credit);
    const ints worn = tally->credit - (((challenges | !steady) & (tally->credit > 0)) & 1);
    tally->credit = familiar ? counted_up(tally->credit, step.greatest_count) : takes_over ? tally->streak : worn;
    tally->familiar = takes_over ? grey : tally->familiar;
    const truth settled = takes_over | (familiar & (tally->credit > step.least_count));
    tally->background = settled ? tally->familiar : tally->background;
    return settled;
}

INLINE void subtract_tile(global WIDE(GREY) *greys, global ints *counts, Video video, int frame, Tile tile, Step step) {
    const Pixels pixels = load_pixels(video, frame, tile);
    const levels grey = grey_of(pixels);
    Tally tally = load_tally(greys, counts, tile);
    if (step.is_first) tally.previous = tally.familiar = grey;
    const truth settled = step.uses_history ? count_with_history(&tally, grey, step) : count_streak(&tally, grey, step);
    tally.previous = grey;
    store_tally(greys, counts, tile, pixels.judged, tally);
    store_mask(video, frame, tile, pixels, settled ? (ints)0 : (ints)FOREGROUND);
}

// What subtract_tile comes to when every pixel is at a familiar level that has its credit.
INLINE bool subtract_quiet_tile(global WIDE(GREY) *greys, global ints *counts, Video video, int frame, Tile tile,
                                Step step) {
    const Tile ahead = tile_ahead(tile_ahead(tile));  // tiles pass quickly here
    fetch_bytes(counts + place(ahead, 0, 0, DEPTH_OF_counts), DEPTH_OF_counts * sizeof(ints));
    fetch_early(greys + place(ahead, 0, 0, DEPTH_OF_greys));
    const Pixels pixels = load_pixels(unmasked(video), frame, tile);
    const levels grey = grey_of(pixels);
    const Tally tally = load_tally(greys, counts, tile);
    const truth familiar = is_within(grey, tally.familiar, step.familiar_change);
    if (!step.uses_history || any_lane(!(pixels.judged & familiar & (tally.credit > step.least_count)))) return false;
    GREY_AT(0) = convert_lanes(GREY, grey);
    GREY_AT(2) = GREY_AT(1);
    if (any_lane(tally.streak != 0)) COUNT_AT(0) = 0;
    COUNT_AT(1) = counted_up(tally.credit, step.greatest_count);
    store_labels(video, frame, tile, 0);
    return true;
}

// The full step is so short that a busy tile is best done at once, while its values are in registers.
INLINE bool subtract_whole_tile(global WIDE(GREY) *greys, global ints *counts, Video video, int frame, Tile tile,
                                Step step) {
    if (!subtract_quiet_tile(greys, counts, video, frame, tile, step))
        subtract_tile(greys, counts, unmasked(video), frame, tile, step);
    return true;
}

KERNEL(subtract) {
    MASK_EACH_FRAME(subtract_whole_tile(greys, counts, video, frame, tile, step),
                    subtract_tile(greys, counts, video, frame, tile, step))
}

KERNEL(adopt_background) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        const levels grey = grey_of(pixels);
        const Tally tally = {grey, grey, grey, (ints)(steps->least_count - 1), (ints)steps->greatest_count};
        store_tally(greys, counts, tile, pixels.judged, tally);
    }
}

KERNEL(draw_background) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video)
        picture[tile.index] = to_sample(video, to_floats(load_tally(greys, counts, tile).background));
}
