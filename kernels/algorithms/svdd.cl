// Incremental support vector data description: Tavakkoli, Nicolescu, Nicolescu and Bebis 2008.

// A full set merges an outside sample from 5 times as far. Otherwise the samples of a new, noisy colour would
// keep evicting each other from one slot, and none would gather the box that it takes to become background.
#define CROWDED_REACH_SQUARED 25.0f

#define SET(tile, step) {vectors, weights, boxes, remotenesses, tile, (step).metric}

// Eq. 5, less its constant. Everything is remote from an empty set.
INLINE floats remoteness_of(Set set, Vector sample) {
    floats sum = 0.0f, total = 0.0f;
    _Pragma("unroll 4") FOR_EACH_SLOT(slot) {
        sum += WEIGHT(slot) * unlikeness_of(set, sample, vector_in(set, slot));
        total += WEIGHT(slot);
    }
    return total > 0.0f ? sum : (floats)1.0f;
}

// Ages the boxes. The sample then merges into a vector that is near, or else joins the set if it is outside,
// in place of the slot of least box plus weight. Returns the lanes whose problem has changed.
INLINE truth admit(Set set, Vector sample, truth judged, truth outside, Step step) {
    floats nearest = INFINITY, lightest = INFINITY;
    ints nearest_slot = 0, lightest_slot = 0;
    FOR_EACH_SLOT(slot) {
        const floats box = BOX(slot), bulk = box + WEIGHT(slot);
        const floats apart = box > 0.0f ? separation(sample, vector_in(set, slot), set.metric) : (floats)INFINITY;
        nearest_slot = apart < nearest ? (ints)slot : nearest_slot;
        nearest = lesser(nearest, apart);
        lightest_slot = bulk < lightest ? (ints)slot : lightest_slot;
        lightest = lesser(lightest, bulk);
    }
    const floats reach = (outside & (lightest > 0.0f)) ? (floats)CROWDED_REACH_SQUARED : (floats)1.0f;
    const truth merges = judged & (nearest <= reach * step.merge_separation + LEAST_REMOTENESS);
    const truth joins = judged & !merges & (outside | (total_box(set) < 1.0f - LEAST_WEIGHT));
    const truth changed = merges | joins | (judged & in_every_lane(step.retained < 1.0f));
    if (!any_lane(changed)) return changed;

    FOR_EACH_SLOT(slot) {
        const truth grows = merges & (nearest_slot == slot), is_new = joins & (lightest_slot == slot);
        const floats aged = judged ? BOX(slot) * step.retained : BOX(slot);
        const floats pull = step.box / (aged + step.box);
        FOR_EACH_FEATURE(f) {
            const floats old = FEATURE(slot, f);
            WHOLE(FEATURE(slot, f)) = is_new ? sample.at[f] : grows ? old + pull * (sample.at[f] - old) : old;
        }
        BOX(slot) = is_new ? (floats)step.box : grows ? aged + step.box : aged;
        SET_WHERE(is_new, WEIGHT(slot), 0.0f);
    }
    return changed;
}

KERNEL(subtract) {
    const Video video = VIDEO;
    FOR_EACH_FRAME(frame) {
        const Step step = steps[frame];
        FOR_EACH_WATCHED_TILE(tile, video, clear_mask_and_scores(video, frame, tile, scores, 1.0f)) {
            const Set set = SET(tile, step);
            const Pixels pixels = load_pixels(video, frame, tile);
            const Vector sample = features_of(pixels.colour);
            const floats remoteness = remoteness_of(set, sample), boundary = boundaries[tile.index];
            const floats surface = boundary * (1.0f + 2 * TOLERANCE) + LEAST_REMOTENESS;
            const floats inset = step.reports ? step.threshold * surface - remoteness : (floats)0.0f;
            const floats score = (1.0f - step.threshold) + inset;  // E, less threshold x the surface's E
            scores[tile.index] = pixels.judged ? score : pixels.watched ? (floats)-1.0f : (floats)1.0f;
            store_mask(video, frame, tile, pixels, score < 0.0f ? (ints)FOREGROUND : (ints)0);
            if (step.box == 0.0f) continue;

            const truth changed = admit(set, sample, pixels.judged, remoteness > surface, step);
            if (!any_lane(changed)) continue;
            const floats new_boundary = solve(set, changed, step.iterations);
            WHOLE(boundaries[tile.index]) = changed ? new_boundary : boundary;
        }
    }
}

KERNEL(adopt_background) {
    const Video video = VIDEO;
    const Step step = *steps;
    FOR_EACH_TILE(tile, video) {
        const Set set = SET(tile, step);
        const Pixels pixels = load_pixels(video, 0, tile);
        const Vector sample = features_of(pixels.colour);
        FOR_EACH_FEATURE(f) FEATURE(0, f) = sample.at[f];
        WEIGHT(0) = pixels.judged ? (floats)1.0f : (floats)0.0f;
        BOX(0) = pixels.judged ? (floats)step.lasting_box : (floats)0.0f;
        scores[tile.index] = 1.0f - step.threshold;
    }
}

// The mean of the vectors near the one that stands for the most samples.
KERNEL(draw_background) {
    const Video video = VIDEO;
    const Step step = *steps;
    FOR_EACH_TILE(tile, video) {
        const Set set = SET(tile, step);
        Vector commonest = {0}, mean = {0};
        floats largest = 0.0f, total = 0.0f;
        FOR_EACH_SLOT(slot) {
            FOR_EACH_FEATURE(f) commonest.at[f] = BOX(slot) > largest ? FEATURE(slot, f) : commonest.at[f];
            largest = greater(largest, BOX(slot));
        }
        FOR_EACH_SLOT(slot) {
            const floats pull = BOX(slot) * (1.0f - unlikeness_of(set, commonest, vector_in(set, slot)));
            FOR_EACH_FEATURE(f) mean.at[f] += pull * FEATURE(slot, f);
            total += pull;
        }
        FOR_EACH_FEATURE(f) mean.at[f] = total > 0.0f ? mean.at[f] / total : (floats)0.0f;
        store_colour(video, tile, colour_of(mean));
    }
}
