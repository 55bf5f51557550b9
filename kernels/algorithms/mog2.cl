// Zivkovic's adaptive Gaussian mixture, rounded exactly as cv2's CPU path rounds it. Built with MIXTURES.

// Most tiles have no more than a few modes. Those with more than the usual limit are never taken for quiet.
#define FEW_MODES lesser(MIXTURES, 2)
#define MANY_MODES 4
#define USUAL_MODES lesser(MIXTURES, 5)

// One tile's modes, heaviest first.
typedef struct {
    global floats *weights, *gaussians;
    Tile tile;
} Mixture;

#define MIXTURE(tile) (Mixture){weights, gaussians, tile}
#define WEIGHT(mode) mixture.weights[place(mixture.tile, mode, 0, DEPTH_OF_weights)]
#define GAUSSIAN(mode, value) mixture.gaussians[place(mixture.tile, mode, value, DEPTH_OF_gaussians)]
#define VARIANCE(mode) GAUSSIAN(mode, CHANNELS)

typedef struct {
    Colour mean;
    floats variance;
} Gaussian;

INLINE Gaussian gaussian_of(Mixture mixture, int mode) {
    Gaussian gaussian;
    FOR_EACH_CHANNEL(c) gaussian.mean.at[c] = GAUSSIAN(mode, c);
    gaussian.variance = VARIANCE(mode);
    return gaussian;
}

INLINE void store_gaussian(Mixture mixture, int mode, Gaussian gaussian) {
    FOR_EACH_CHANNEL(c) WHOLE(GAUSSIAN(mode, c)) = gaussian.mean.at[c];
    WHOLE(VARIANCE(mode)) = gaussian.variance;
}

INLINE Gaussian either(truth first, Gaussian a, Gaussian b) {
    FOR_EACH_CHANNEL(c) a.mean.at[c] = first ? a.mean.at[c] : b.mean.at[c];
    a.variance = first ? a.variance : b.variance;
    return a;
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

typedef struct {
    Colour offset;
    floats distance;
    truth matches, is_near;  // near enough to be background, if the mode is
} Fit;

INLINE Fit fit_to(Gaussian gaussian, Colour colour, Step step) {
    Fit fit;
    FOR_EACH_CHANNEL(c) fit.offset.at[c] = gaussian.mean.at[c] - colour.at[c];
    fit.distance = dot_colours(fit.offset, fit.offset);
    fit.matches = fit.distance < step.match_threshold * gaussian.variance;
    fit.is_near = fit.distance < step.background_threshold * gaussian.variance;
    return fit;
}

// Eqs. 5 and 6 of Zivkovic 2004.
INLINE Gaussian pulled(Gaussian gaussian, Step step, floats weight, Fit fit) {
    const floats share = step.rate / weight;
    FOR_EACH_CHANNEL(c) gaussian.mean.at[c] -= share * fit.offset.at[c];
    const floats variance = gaussian.variance + share * (fit.distance - gaussian.variance);
    gaussian.variance = lesser(greater(variance, (floats)step.least_variance), (floats)step.greatest_variance);
    return gaussian;
}

typedef struct {
    ints modes;
    floats total;
} Survivors;

// Eq. 14, before a match is rewarded.
INLINE floats aged_weight(Mixture mixture, int mode, Step step) {
    return (1.0f - step.rate) * WEIGHT(mode) - step.prune;
}

// What a live mode keeps of its weight. Each one that is pruned ends the pixel's turn a mode sooner, as in cv2.
INLINE floats prune(Survivors *survivors, truth live, floats weight, Step step) {
    const truth pruned = live & (weight < step.prune);
    const floats kept = (live & !pruned) ? weight : (floats)0.0f;
    survivors->modes -= pruned & 1;
    survivors->total += kept;
    return kept;
}

INLINE floats normaliser_of(floats total) {
    return ((total > FLT_EPSILON) | (total < -FLT_EPSILON)) ? 1.0f / total : (floats)0.0f;
}

typedef struct {
    ints modes;
    truth background, unmatched;
} Verdict;

// Classifies the pixel, updates the first mode that fits it, and ages and prunes the weights.
INLINE Verdict match_and_age(Mixture mixture, ints modes, Pixels pixels, Step step) {
    Survivors survivors = {modes, (floats)0.0f};
    truth background = 0, unmatched = pixels.judged;
    int visited = 0;
    // The loop runs on the old count, which a CPU knows early.
    for (; any_lane(visited < modes); visited++) {
        const int mode = visited;
        const truth live = pixels.judged & (mode < survivors.modes), searching = live & unmatched;
        floats weight = aged_weight(mixture, mode, step);
        truth matches = 0;
        if (any_lane(searching)) {
            const Gaussian gaussian = gaussian_of(mixture, mode);
            const Fit fit = fit_to(gaussian, pixels.colour, step);
            background |= searching & (survivors.total < step.background_ratio) & fit.is_near;
            matches = searching & fit.matches;
            unmatched &= !matches;
            weight = matches ? weight + step.rate : weight;
            store_gaussian(mixture, mode, either(matches, pulled(gaussian, step, weight, fit), gaussian));
        }
        const floats kept = prune(&survivors, live, weight, step);
        SET_WHERE(live, WEIGHT(mode), kept);
        for (int rank = mode; rank > 0 && any_lane(matches); rank--) matches = overtake(mixture, rank, matches, weight);
    }
    const floats normaliser = normaliser_of(survivors.total);
    for (int mode = 0; mode < visited; mode++)
        SET_WHERE(pixels.judged & (mode < survivors.modes), WEIGHT(mode), WEIGHT(mode) * normaliser);
    const Verdict verdict = {survivors.modes, background, unmatched};
    return verdict;
}

// What match_and_age comes to when every pixel fits its heaviest mode and has at most `depth`: no branch is left.
INLINE ints confirm_heaviest(Mixture mixture, ints modes, Fit fit, Step step, int depth) {
    Survivors survivors = {modes, (floats)0.0f};
    floats kept[USUAL_MODES];
    UNROLLED for (int mode = 0; mode < USUAL_MODES; mode++) {
        if (mode >= depth) break;
        const floats weight = mode ? aged_weight(mixture, mode, step) : aged_weight(mixture, 0, step) + step.rate;
        if (mode == 0) store_gaussian(mixture, 0, pulled(gaussian_of(mixture, 0), step, weight, fit));
        kept[mode] = prune(&survivors, mode ? mode < survivors.modes : in_every_lane(true), weight, step);
    }
    const floats normaliser = normaliser_of(survivors.total);
    UNROLLED for (int mode = 0; mode < USUAL_MODES; mode++) if (mode < depth) WEIGHT(mode) = kept[mode] * normaliser;
    return survivors.modes;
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
        FOR_EACH_CHANNEL(c) SET_WHERE(fresh, GAUSSIAN(used, c), colour.at[c]);
        SET_WHERE(fresh, VARIANCE(used), step.initial_variance);
    }
    truth rising = 0;
    for (int rank = used - 1; rank > 0; rank--)
        rising = overtake(mixture, rank, rising | (where & (modes == rank + 1)), step.rate);
    return modes;
}

// What match_and_age and add_mode come to for a whole tile, with no branch. On water and leaves, where pixels have many
// modes and fit different ones, a CPU loses more by guessing those loops' ends than by working on every mode.
INLINE Verdict update_every_mode(Mixture mixture, ints modes, Pixels pixels, Step step) {
    Survivors survivors = {modes, (floats)0.0f};
    truth background = 0, unmatched = pixels.judged;
    // Each pixel has one mode that moves: the one that it fits, or a new one.
    Gaussian moving = {pixels.colour, (floats)step.initial_variance};
    floats kept[USUAL_MODES], moving_weight = step.rate;
    ints origin = -1;
    UNROLLED for (int mode = 0; mode < USUAL_MODES; mode++) {
        const truth live = mode < survivors.modes, searching = live & unmatched;
        const Gaussian gaussian = gaussian_of(mixture, mode);
        const Fit fit = fit_to(gaussian, pixels.colour, step);
        background |= searching & (survivors.total < step.background_ratio) & fit.is_near;
        const truth matches = searching & fit.matches;
        const floats aged = aged_weight(mixture, mode, step), weight = matches ? aged + step.rate : aged;
        kept[mode] = prune(&survivors, live, weight, step);
        unmatched &= !matches;
        origin = matches ? (ints)mode : origin;
        moving = either(matches, gaussian, moving);
        moving_weight = matches ? weight : moving_weight;
    }
    const floats normaliser = normaliser_of(survivors.total);
    const truth adds = unmatched & in_every_lane(step.rate > 0.0f);
    modes = survivors.modes + (adds & (survivors.modes < MIXTURES) & 1);
    origin = adds ? modes - 1 : origin;
    moving = either(unmatched, moving, pulled(moving, step, moving_weight, fit_to(moving, pixels.colour, step)));
    const floats moving_kept = adds ? (modes == 1 ? (floats)1.0f : (floats)step.rate)
                                    : (moving_weight < step.prune ? (floats)0.0f : moving_weight) * normaliser;
    const floats ageing = adds ? (floats)(1.0f - step.rate) : (floats)1.0f;

    truth arriving = 0;
    UNROLLED for (int mode = USUAL_MODES - 1; mode >= 0; mode--) {
        arriving |= origin == mode;
        floats weight = arriving ? moving_kept : kept[mode] * normaliser * ageing;
        Gaussian gaussian = either(arriving, moving, gaussian_of(mixture, mode));
        if (mode > 0) {
            const floats above = kept[mode - 1] * normaliser * ageing;
            arriving &= !(moving_weight < (adds ? above : kept[mode - 1]));
            weight = arriving ? above : weight;
            gaussian = either(arriving, gaussian_of(mixture, mode - 1), gaussian);
        }
        WEIGHT(mode) = weight;
        store_gaussian(mixture, mode, gaussian);
    }
    const Verdict verdict = {modes, background, unmatched};
    return verdict;
}

INLINE truth is_shadow(Mixture mixture, ints modes, truth asking, Colour colour, Step step) {
    truth shadow = 0;
    floats total = 0.0f;
    for (int mode = 0; asking &= mode < modes, any_lane(asking); mode++) {
        const Colour mean = gaussian_of(mixture, mode).mean;
        asking &= dot_colours(mean, mean) != 0.0f;
        shadow |=
            asking & is_dimmed_copy(colour, mean, step.darkest_shadow, step.background_threshold * VARIANCE(mode));
        total += WEIGHT(mode);
        asking &= !(shadow | (total > step.background_ratio));
    }
    return shadow;
}

INLINE void subtract_tile(Mixture mixture, global uchars *mode_counts, Video video, int frame, Step step) {
    const Tile tile = mixture.tile;
    const Pixels pixels = load_pixels(video, frame, tile);
    const ints modes = to_ints(mode_counts[tile.index]);
    Verdict verdict;
    if (LANES > 1 && MIXTURES == USUAL_MODES && any_lane(modes >= MANY_MODES) && !any_lane(!pixels.judged)) {
        verdict = update_every_mode(mixture, modes, pixels, step);
    } else {
        verdict = match_and_age(mixture, modes, pixels, step);
        if (step.rate > 0.0f && any_lane(verdict.unmatched))
            verdict.modes = add_mode(mixture, verdict.modes, verdict.unmatched, pixels.colour, step);
    }
    mode_counts[tile.index] = to_uchars(verdict.modes);

    ints label = verdict.background ? (ints)0 : (ints)FOREGROUND;
    const truth moving = pixels.judged & !verdict.background;
    if (step.shadow_label != FOREGROUND && any_lane(moving))
        label = is_shadow(mixture, verdict.modes, moving, pixels.colour, step) ? (ints)step.shadow_label : label;
    store_mask(video, frame, tile, pixels, label);
}

INLINE void fetch_gaussian(Mixture mixture, int mode) {
    fetch_bytes(&GAUSSIAN(mode, 0), (CHANNELS + 1) * sizeof(floats));
}

INLINE void fetch_quiet_state(Mixture mixture) {
    mixture.tile = tile_ahead(mixture.tile);
    fetch_gaussian(mixture, 0);
    if (mixture.tile.x * sizeof(float) % 64) return;  // these weights share a cache line with the last tile's
    UNROLLED for (int mode = 0; mode < USUAL_MODES; mode++) fetch_early(&WEIGHT(mode));
}

INLINE bool subtract_quiet_tile(Mixture mixture, global uchars *mode_counts, Video video, int frame, Step step) {
    const Tile tile = mixture.tile;
    fetch_quiet_state(mixture);
    const Pixels pixels = load_pixels(unmasked(video), frame, tile);
    const Fit fit = fit_to(gaussian_of(mixture, 0), pixels.colour, step);
    const ints modes = to_ints(mode_counts[tile.index]);
    const bool is_usual = !any_lane((modes == 0) | (modes > USUAL_MODES)) && step.background_ratio > 0.0f;
    if (!is_usual || any_lane(!(pixels.judged & fit.matches & fit.is_near))) {
        UNROLLED for (int mode = 1; mode < USUAL_MODES; mode++)
            fetch_gaussian(mixture, any_lane(mode < modes) ? mode : 0);
        return false;
    }
    mode_counts[tile.index] = to_uchars(any_lane(modes > FEW_MODES)
                                            ? confirm_heaviest(mixture, modes, fit, step, USUAL_MODES)
                                            : confirm_heaviest(mixture, modes, fit, step, FEW_MODES));
    store_labels(video, frame, tile, 0);
    return true;
}

KERNEL(subtract) {
    MASK_EACH_FRAME(subtract_quiet_tile(MIXTURE(tile), mode_counts, video, frame, step),
                    subtract_tile(MIXTURE(tile), mode_counts, video, frame, step))
}

KERNEL(adopt_background) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        mode_counts[tile.index] =
            to_uchars(add_mode(MIXTURE(tile), 0, pixels.judged, pixels.colour, *steps));
    }
}

// The weighted mean of the modes that make up the background.
KERNEL(draw_background) {
    const Video video = VIDEO;
    const float background_ratio = steps->background_ratio;
    FOR_EACH_TILE(tile, video) {
        const Mixture mixture = MIXTURE(tile);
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
