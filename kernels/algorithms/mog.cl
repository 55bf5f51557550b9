// KaewTraKulPong and Bowden's mixture of Gaussians, rounded exactly as cv2.bgsegm rounds it. Built with MIXTURES.

#pragma OPENCL FP_CONTRACT OFF

// One tile's modes, in the order of their fitness: weight over deviation. Those past a pixel's count are all zeros.
typedef struct {
    global floats *standings, *gaussians;
    Tile tile;
} Mixture;

#define MIXTURE(tile) (Mixture){standings, gaussians, tile}
#define STANDING(mode, value) mixture.standings[place(mixture.tile, mode, value, DEPTH_OF_standings)]
#define GAUSSIAN(mode, value) mixture.gaussians[place(mixture.tile, mode, value, DEPTH_OF_gaussians)]
#define WEIGHT(mode) STANDING(mode, 0)
#define FITNESS(mode) STANDING(mode, 1)
#define MEAN(mode, c) GAUSSIAN(mode, c)
#define VARIANCE(mode, c) GAUSSIAN(mode, CHANNELS + c)

INLINE truth is_spent(Mixture mixture, int mode) { return WEIGHT(mode) < FLT_EPSILON; }

INLINE truth fits(Mixture mixture, int mode, Colour colour, Step step) {
    floats distance = 0.0f, spread = 0.0f;
    FOR_EACH_CHANNEL(c) {
        const floats offset = colour.at[c] - MEAN(mode, c);
        distance += offset * offset;
        spread += VARIANCE(mode, c);
    }
    return !is_spent(mixture, mode) & (distance < step.match_threshold * spread);
}

// The paper's update of the matched mode, but with the plain rate for the mean and the variance.
INLINE void pull_mode(Mixture mixture, int mode, truth where, Colour colour, Step step) {
    floats spread = 0.0f;
    FOR_EACH_CHANNEL(c) {
        const floats offset = colour.at[c] - MEAN(mode, c), old = VARIANCE(mode, c);
        const floats variance = greater(old + step.rate * (offset * offset - old), (floats)step.least_variance);
        SET_WHERE(where, MEAN(mode, c), MEAN(mode, c) + step.rate * offset);
        SET_WHERE(where, VARIANCE(mode, c), variance);
        spread += variance;
    }
    const floats weight = WEIGHT(mode);
    SET_WHERE(where, FITNESS(mode), weight / sqrt(spread));
    SET_WHERE(where, WEIGHT(mode), weight + step.rate * (1.0f - weight));
}

INLINE void start_mode(Mixture mixture, int mode, truth where, Colour colour, Step step) {
    SET_WHERE(where, WEIGHT(mode), step.new_weight);
    SET_WHERE(where, FITNESS(mode), step.new_fitness);
    FOR_EACH_CHANNEL(c) {
        SET_WHERE(where, MEAN(mode, c), colour.at[c]);
        SET_WHERE(where, VARIANCE(mode, c), step.new_variance);
    }
}

// Moves a mode up past each that is less fit, and tells where it ends.
INLINE ints promote(Mixture mixture, int mode, truth rising) {
    ints rank = mode;
    for (; mode > 0 && (rising &= !(FITNESS(mode - 1) >= FITNESS(mode)), any_lane(rising)); mode--) {
        UNROLLED for (int value = 0; value < DEPTH_OF_standings; value++)
            swap_where(rising, &STANDING(mode, value), &STANDING(mode - 1, value));
        UNROLLED for (int value = 0; value < DEPTH_OF_gaussians; value++)
            swap_where(rising, &GAUSSIAN(mode, value), &GAUSSIAN(mode - 1, value));
        rank -= rising & 1;
    }
    return rank;
}

typedef struct {
    ints rank;     // of the pixel's mode; MIXTURES if it has none
    floats scale;  // that the weights are due
} Match;

// The total is summed as in cv2: it misses the modes after a spent one, and counts an overtaken mode twice.
INLINE Match learn(Mixture mixture, ints *modes, Pixels pixels, Step step) {
    truth searching = pixels.judged, matched = 0;
    ints rank = MIXTURES;
    floats total = 0.0f;
    for (int mode = 0; any_lane(searching | (matched & (mode < *modes))); mode++) {
        const floats weight = WEIGHT(mode);
        if (any_lane(searching)) {
            const truth matches = searching & fits(mixture, mode, pixels.colour, step);
            const truth starts = searching & !matches & (is_spent(mixture, mode) | in_every_lane(mode == MIXTURES - 1));
            total = searching ? total + weight : total;
            if (any_lane(matches)) {
                total = matches ? total - weight : total;
                pull_mode(mixture, mode, matches, pixels.colour, step);
                const ints promoted = promote(mixture, mode, matches);
                rank = matches ? promoted : rank;
            }
            if (any_lane(starts)) {
                total = starts ? total + (step.new_weight - weight) : total;
                start_mode(mixture, mode, starts, pixels.colour, step);
                rank = starts ? (ints)mode : rank;
                *modes = (starts & (*modes <= mode)) ? (ints)(mode + 1) : *modes;
            }
            matched |= matches;
            searching &= !(matches | starts);
        }
        total = matched ? total + WEIGHT(mode) : total;
    }
    const Match match = {rank, pixels.judged ? 1.0f / total : (floats)1.0f};
    return match;
}

INLINE Match look_up(Mixture mixture, Pixels pixels, Step step) {
    Match match = {(ints)MIXTURES, (floats)1.0f};
    truth searching = pixels.judged;
    for (int mode = 0; mode < MIXTURES && any_lane(searching); mode++) {
        const truth matches = searching & fits(mixture, mode, pixels.colour, step);
        match.rank = matches ? (ints)mode : match.rank;
        searching &= !(matches | is_spent(mixture, mode));
    }
    return match;
}

// The background is the fewest leading modes that outweigh the ratio. If all of them do not, there is none.
INLINE ints normalise_and_label(Mixture mixture, ints modes, Match match, Step step) {
    floats total = 0.0f;
    truth is_background = 0;
    for (int mode = 0; any_lane(mode < modes); mode++) {
        is_background |= (match.rank == mode) & !(total > step.background_ratio);
        total += WEIGHT(mode) *= match.scale;
        FITNESS(mode) *= match.scale;
    }
    return (is_background & (total > step.background_ratio)) ? (ints)0 : (ints)FOREGROUND;
}

INLINE void subtract_tile(Mixture mixture, global uchars *mode_counts, Video video, int frame, Step step) {
    const Tile tile = mixture.tile;
    const Pixels pixels = load_pixels(video, frame, tile);
    ints modes = to_ints(mode_counts[tile.index]);
    const Match match = step.rate > 0.0f ? learn(mixture, &modes, pixels, step) : look_up(mixture, pixels, step);
    mode_counts[tile.index] = to_uchars(modes);
    store_mask(video, frame, tile, pixels, normalise_and_label(mixture, modes, match, step));
}

INLINE void fetch_gaussian(Mixture mixture, int mode) {
    fetch_bytes(&GAUSSIAN(mode, 0), DEPTH_OF_gaussians * sizeof(floats));
}

INLINE void fetch_quiet_state(Mixture mixture, ints modes) {
    mixture.tile = tile_ahead(mixture.tile);
    fetch_gaussian(mixture, 0);
    for (int mode = 0; any_lane(mode < modes); mode++) fetch_bytes(&WEIGHT(mode), DEPTH_OF_standings * sizeof(floats));
}

// What subtract_tile comes to when every pixel fits its first mode.
INLINE bool subtract_quiet_tile(Mixture mixture, global uchars *mode_counts, Video video, int frame, Step step) {
    const Tile tile = mixture.tile;
    const Pixels pixels = load_pixels(unmasked(video), frame, tile);
    const ints modes = to_ints(mode_counts[tile.index]);
    fetch_quiet_state(mixture, modes);
    if (step.rate == 0.0f || any_lane(!(pixels.judged & fits(mixture, 0, pixels.colour, step)))) {
        for (int mode = 1; any_lane(mode < modes); mode++) fetch_gaussian(mixture, mode);
        return false;
    }
    pull_mode(mixture, 0, in_every_lane(true), pixels.colour, step);
    floats total = 0.0f;
    for (int mode = 0; any_lane(mode < modes); mode++) total += WEIGHT(mode);
    const Match match = {(ints)0, 1.0f / total};
    store_labels(video, frame, tile, normalise_and_label(mixture, modes, match, step));
    return true;
}

KERNEL(subtract) {
    MASK_EACH_FRAME(subtract_quiet_tile(MIXTURE(tile), mode_counts, video, frame, step),
                    subtract_tile(MIXTURE(tile), mode_counts, video, frame, step))
}

// One mode, as narrow as a still scene would leave it.
KERNEL(adopt_background) {
    const Video video = VIDEO;
    Step step = *steps;
    step.new_weight = 1.0f;
    step.new_variance = greater(step.least_variance, 1.0f);
    step.new_fitness = 1.0f / sqrt(CHANNELS * step.new_variance);
    FOR_EACH_TILE(tile, video) {
        const Pixels pixels = load_pixels(video, 0, tile);
        start_mode(MIXTURE(tile), 0, pixels.judged, pixels.colour, step);
        mode_counts[tile.index] = to_uchars(pixels.judged & 1);
    }
}

KERNEL(draw_background) {
    const Video video = VIDEO;
    FOR_EACH_TILE(tile, video) {
        const Mixture mixture = MIXTURE(tile);
        Colour mean;
        FOR_EACH_CHANNEL(c) mean.at[c] = MEAN(0, c);
        store_colour(video, tile, mean);
    }
}
