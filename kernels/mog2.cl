// Zivkovic's adaptive Gaussian mixture, rounded exactly as cv2's CPU path rounds it. Built with MIXTURES.

typedef struct {
    float rate, prune;
    float background_ratio, background_threshold, match_threshold;
    float initial_variance, least_variance, greatest_variance;
    float darkest_shadow;
    int shadow_label;  // FOREGROUND when shadows are not detected
} Step;

#define MIXTURE_ARGUMENTS global uchars *mode_counts, global floats *weights, global floats *gaussians

// One tile's modes, heaviest first.
typedef struct {
    global floats *weights, *gaussians;
    Tile tile;
} Mixture;

#define WEIGHT(mode) mixture.weights[place(mixture.tile, mode, 0, 1)]
#define GAUSSIAN(mode, value) mixture.gaussians[place(mixture.tile, mode, value, CHANNELS + 1)]
#define VARIANCE(mode) GAUSSIAN(mode, CHANNELS)

INLINE Colour mean_of(Mixture mixture, int mode) {
    Colour mean;
    FOR_EACH_CHANNEL(c) mean.at[c] = GAUSSIAN(mode, c);
    return mean;
}

INLINE void swap_where(truth where, global floats *a, global floats *b) {
    const floats old_a = *a, old_b = *b;
    *a = where ? old_b : old_a;
    *b = where ? old_a : old_b;
}

// Moves a mode up one place if the mode above is not heavier than `weight`; tells where it moved.
INLINE truth overtake(Mixture mixture, int mode, truth rising, floats weight) {
    rising &= !(weight < WEIGHT(mode - 1));
    if (any_lane(rising)) {
        swap_where(rising, &WEIGHT(mode), &WEIGHT(mode - 1));
        UNROLLED for (int value = 0; value <= CHANNELS; value++)
            swap_where(rising, &GAUSSIAN(mode, value), &GAUSSIAN(mode - 1, value));
    }
    return rising;
}

// Eqs. 5 and 6 of Zivkovic 2004.
INLINE void pull_gaussian(Mixture mixture, int mode, truth where, Step step, floats weight, Colour offset,
                          floats distance) {
    const floats share = step.rate / weight, old_variance = VARIANCE(mode);
    FOR_EACH_CHANNEL(c) GAUSSIAN(mode, c) = where ? GAUSSIAN(mode, c) - share * offset.at[c] : GAUSSIAN(mode, c);
    floats variance = old_variance + share * (distance - old_variance);
    variance = greater(variance, (floats)step.least_variance);
    VARIANCE(mode) = where ? lesser(variance, (floats)step.greatest_variance) : old_variance;
}

typedef struct {
    ints modes;
    truth background, unmatched;
} Verdict;

// Classifies the pixel, updates the first mode that fits it, and ages and prunes the weights (Eq. 14).
INLINE Verdict match_and_age(Mixture mixture, ints modes, Pixels pixels, Step step) {
    Verdict verdict = {modes, (truth)0, pixels.judged};
    floats total = 0.0f;
    int visited = 0;
    // The loop runs on the old count, which a CPU knows early, though pruning may end a pixel's turn sooner.
    for (; any_lane(visited < modes); visited++) {
        const int mode = visited;
        const truth live = pixels.judged & (mode < verdict.modes);
        floats weight = (1.0f - step.rate) * WEIGHT(mode) - step.prune;
        truth matches = 0;
        const truth searching = live & verdict.unmatched;
        if (any_lane(searching)) {
            Colour offset;
            FOR_EACH_CHANNEL(c) offset.at[c] = GAUSSIAN(mode, c) - pixels.colour.at[c];
            const floats distance = dot_colours(offset, offset), variance = VARIANCE(mode);
            verdict.background |=
                searching & (total < step.background_ratio) & (distance < step.background_threshold * variance);
            matches = searching & (distance < step.match_threshold * variance);
            verdict.unmatched &= !matches;
            weight = matches ? weight + step.rate : weight;
            pull_gaussian(mixture, mode, matches, step, weight, offset, distance);
        }
        const truth pruned = live & (weight < step.prune);
        const floats kept = pruned ? (floats)0.0f : weight;
        verdict.modes -= pruned & 1;
        WEIGHT(mode) = live ? kept : WEIGHT(mode);
        total = live ? total + kept : total;
        for (int rank = mode; rank > 0 && any_lane(matches); rank--) matches = overtake(mixture, rank, matches, weight);
    }
    const floats normaliser = ((total > FLT_EPSILON) | (total < -FLT_EPSILON)) ? 1.0f / total : (floats)0.0f;
    for (int mode = 0; mode < visited; mode++)
        WEIGHT(mode) = (pixels.judged & (mode < verdict.modes)) ? WEIGHT(mode) * normaliser : WEIGHT(mode);
    return verdict;
}

// Starts a mode at the pixel, in place of the lightest if there is no room. Returns the new mode count.
INLINE ints add_mode(Mixture mixture, ints modes, truth where, Colour colour, Step step) {
    modes += where & (modes < MIXTURES) & 1;
    int used = 0;
    for (; any_lane(where & (used < modes)); used++) {
        const truth fresh = where & (modes == used + 1);
        const floats aged = (where & (used < modes)) ? WEIGHT(used) * (1.0f - step.rate) : WEIGHT(used);
        WEIGHT(used) = fresh ? (floats)(used == 0 ? 1.0f : step.rate) : aged;
        if (!any_lane(fresh)) continue;
        FOR_EACH_CHANNEL(c) GAUSSIAN(used, c) = fresh ? colour.at[c] : GAUSSIAN(used, c);
        VARIANCE(used) = fresh ? (floats)step.initial_variance : VARIANCE(used);
    }
    truth rising = 0;
    for (int rank = used - 1; rank > 0; rank--)
        rising = overtake(mixture, rank, rising | (where & (modes == rank + 1)), step.rate);
    return modes;
}

INLINE truth is_shadow(Mixture mixture, ints modes, truth asking, Colour colour, Step step) {
    truth shadow = 0;
    floats total = 0.0f;
    for (int mode = 0; asking &= mode < modes, any_lane(asking); mode++) {
        const Colour mean = mean_of(mixture, mode);
        asking &= dot_colours(mean, mean) != 0.0f;
        shadow |=
            asking & is_dimmed_copy(colour, mean, step.darkest_shadow, step.background_threshold * VARIANCE(mode));
        total += WEIGHT(mode);
        asking &= !(shadow | (total > step.background_ratio));
    }
    return shadow;
}

// A CPU cannot foresee which tiles will need their rarer modes, but the counts can.
INLINE void fetch_modes_ahead(Mixture mixture, global const uchars *mode_counts, Video video) {
#if LANES > 1
    mixture.tile = tile_ahead(video, mixture.tile);
    const ints modes = to_ints(mode_counts[mixture.tile.index]);
    UNROLLED for (int mode = 0; mode < lesser(MIXTURES, 4); mode++) {
        const int needed = any_lane(mode < modes) ? mode : 0;
        fetch_early(&WEIGHT(needed));
        UNROLLED for (int value = 0; value <= CHANNELS; value++) fetch_early(&GAUSSIAN(needed, value));
    }
#endif
}

kernel void subtract(VIDEO_ARGUMENTS, MIXTURE_ARGUMENTS) {
    const Video video = VIDEO;
    FOR_EACH_FRAME(frame) {
        const Step step = ((constant Step *)steps)[frame];
        FOR_EACH_TILE(tile, video) {
            const Pixels pixels = load_pixels(video, frame, tile);
            const Mixture mixture = {weights, gaussians, tile};
            fetch_modes_ahead(mixture, mode_counts, video);
            Verdict verdict = match_and_age(mixture, to_ints(mode_counts[tile.index]), pixels, step);
            if (step.rate > 0.0f && any_lane(verdict.unmatched))
                verdict.modes = add_mode(mixture, verdict.modes, verdict.unmatched, pixels.colour, step);
            mode_counts[tile.index] = to_uchars(verdict.modes);

            ints label = verdict.background ? (ints)0 : (ints)FOREGROUND;
            const truth moving = pixels.judged & !verdict.background;
            if (step.shadow_label != FOREGROUND && any_lane(moving))
                label =
                    is_shadow(mixture, verdict.modes, moving, pixels.colour, step) ? (ints)step.shadow_label : label;
            store_mask(video, frame, tile, pixels, label);
        }
    }
}

kernel void adopt_background(VIDEO_ARGUMENTS, MIXTURE_ARGUMENTS) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        const Mixture mixture = {weights, gaussians, tile};
        mode_counts[tile.index] =
            to_uchars(add_mode(mixture, 0, pixels.judged, pixels.colour, *(constant Step *)steps));
    }
}

// The weighted mean of the modes that make up the background.
kernel void draw_background(VIDEO_ARGUMENTS, MIXTURE_ARGUMENTS) {
    const Video video = VIDEO;
    const float background_ratio = ((constant Step *)steps)->background_ratio;
    FOR_EACH_TILE(tile, video) {
        const Mixture mixture = {weights, gaussians, tile};
        const ints modes = to_ints(mode_counts[tile.index]);
        Colour sum = {0};
        floats total = 0.0f;
        truth adding = modes > 0;
        for (int mode = 0; any_lane(adding); adding &= (++mode < modes) & !(total > background_ratio)) {
            FOR_EACH_CHANNEL(c) sum.at[c] = adding ? sum.at[c] + WEIGHT(mode) * GAUSSIAN(mode, c) : sum.at[c];
            total = adding ? total + WEIGHT(mode) : total;
        }
        const floats normaliser = total > FLT_EPSILON ? 1.0f / total : (floats)0.0f;
        FOR_EACH_CHANNEL(c) sum.at[c] *= normaliser;
        store_colour(video, tile, sum);
    }
}
