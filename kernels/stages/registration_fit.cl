// From the patches' tracks to the camera's pose. There are few tracks at any picture size, and one crew fits them.

#define AGREEING 0.35f  // pixels between a track and a motion that it supports
#define UNMOVED 0.25f   // the same, for a track that supports the last motion
#define STILL 0.2f      // pixels of motion that count as none, so that a fixed camera's frames are never resampled
#define GUESSES 48
#define UNKNOWNS 8
#define MOVING_FRAMES 15   // for which a camera that has moved is expected to move again
#define SETTLED_FRAMES 30  // after which the scene is carried to a camera at rest

typedef struct {
    global const float *values;
    int count;
    float2 half_size;
    local float *tally;
} Tracks;

// `track` is the place of its first value.
#define FOR_TRACKS(track, first, step) \
    for (int track = (first) * TRACK_VALUES; track < all.count * TRACK_VALUES; track += (step) * TRACK_VALUES) \
        if (all.values[track + LIKENESS] > LEAST_LIKENESS)
#define FOR_EACH_TRACK(track) FOR_TRACKS(track, 0, 1)
#define FOR_OWN_TRACKS(track) FOR_TRACKS(track, MEMBER, MEMBERS)
#define VALUE(track, name) all.values[(track) + (name)]
#define SOURCE(track) ((float2)(VALUE(track, FROM_X), VALUE(track, FROM_Y)))
#define TARGET(track) ((float2)(VALUE(track, TO_X), VALUE(track, TO_Y)))
#define CORNER(track) (VALUE(track, PIN_XX) * VALUE(track, PIN_YY) - VALUE(track, PIN_XY) * VALUE(track, PIN_XY))

INLINE Motion shift_by(float2 shift) {
    Motion motion;
    UNROLLED for (int i = 0; i < 9; i++) motion.at[i] = i == 2 ? shift.x : i == 5 ? shift.y : (float)(i % 4 == 0);
    return motion;
}

INLINE Motion no_motion(void) { return shift_by(0.0f); }

// Mesa's compiler crashes on ?: between structs.
INLINE Motion either(bool first, Motion a, Motion b) {
    UNROLLED for (int i = 0; i < 9; i++) a.at[i] = first ? a.at[i] : b.at[i];
    return a;
}

INLINE Motion normalised(Motion motion) {
    const float last = motion.at[8];
    UNROLLED for (int i = 0; i < 9; i++) motion.at[i] /= last;
    return motion;
}

// `second` after `first`.
INLINE Motion chained(Motion second, Motion first) {
    Motion both = {{0}};
    UNROLLED for (int i = 0; i < 27; i++)
        both.at[i / 3] += second.at[i / 9 * 3 + i % 3] * first.at[i % 3 * 3 + i / 3 % 3];
    return normalised(both);
}

INLINE Motion inverted(Motion motion) {
    Motion inverse;
#define ENTRY(row, column) motion.at[(row) % 3 * 3 + (column) % 3]
    UNROLLED for (int i = 0; i < 9; i++)
        inverse.at[i] = ENTRY(i % 3 + 1, i / 3 + 1) * ENTRY(i % 3 + 2, i / 3 + 2) -
                        ENTRY(i % 3 + 1, i / 3 + 2) * ENTRY(i % 3 + 2, i / 3 + 1);
    return normalised(inverse);
}

INLINE void store_motion(global float *table, Motion motion) {
    UNROLLED for (int i = 0; i < 9; i++) table[i] = motion.at[i] - (i % 4 == 0);
}

// How far apart two motions take a corner of the picture, at most, along either axis.
INLINE float gap_between(Motion a, Motion b, float2 half_size) {
    float gap = 0.0f;
    UNROLLED for (int corner = 0; corner < 4; corner++) {
        const float2 point = half_size * (float2)(corner % 2 * 2 - 1, corner / 2 * 2 - 1);
        const float2 way = moved_point(a, point) - moved_point(b, point);
        gap = greater(gap, greater(greater(way.x, -way.x), greater(way.y, -way.y)));
    }
    return gap;
}

// Squared, and only in the directions that the patch pins down.
INLINE float error_of(Tracks all, int track, Motion motion) {
    const float2 miss = TARGET(track) - moved_point(motion, SOURCE(track));
    return VALUE(track, PIN_XX) * miss.x * miss.x + 2.0f * VALUE(track, PIN_XY) * miss.x * miss.y +
           VALUE(track, PIN_YY) * miss.y * miss.y;
}

INLINE float support_of(float error, float reach) { return greater(0.0f, 1.0f - error / (reach * reach)); }

// The shift, or the shift, turn and zoom, after `last` that a pair of the usable tracks implies.
INLINE Motion guessed(Tracks all, Motion last, local const int *usable, int count, int guess) {
    const int a = usable[guess * count / GUESSES];
    const int b = usable[(guess * count / GUESSES + count / 4 + guess * 37 % (count / 2)) % count];
    const float2 from = moved_point(last, SOURCE(a));
    const float2 old = moved_point(last, SOURCE(b)) - from, now = TARGET(b) - TARGET(a);
    const float2 turn =
        guess % 3 ? (float2)(old.x * now.x + old.y * now.y, old.x * now.y - old.y * now.x) / squared_length(old)
                  : (float2)(1, 0);
    const float2 shift = TARGET(a) - (float2)(turn.x * from.x - turn.y * from.y, turn.y * from.x + turn.x * from.y);
    return chained((Motion){{turn.x, -turn.y, shift.x, turn.y, turn.x, shift.y, 0, 0, 1}}, last);
}

// The guess with most support from the `count` tracks that were followed.
INLINE Motion best_guess(Tracks all, Motion last, local int *usable, int count) {
    int listed = 0, best = -1;
    if (MEMBER == 0) FOR_EACH_TRACK(track) usable[listed++] = track;
    meet();
    float most_support = 0.0f;
    FOR_EACH_SHARE(guess, GUESSES) {
        const Motion motion = guessed(all, last, usable, count, guess);
        float support = 0.0f;
        FOR_EACH_TRACK(track) support += support_of(error_of(all, track, motion), 1.0f);
        if (support > most_support) most_support = support, best = guess;
    }
    best = cheapest(all.tally, -most_support, best);
    return either(best < 0, last, guessed(all, last, usable, count, greater(best, 0)));
}

// A Gauss-Newton step, weighted by Tukey's biweight, on a picture scaled to about -1..1.
INLINE Motion refined(Tracks all, Motion motion, float reach) {
    const float unit = greater(all.half_size.x, all.half_size.y);
#define TERM(row, column) PART(all.tally, (row) * (UNKNOWNS + 1) + (column))
#define SYSTEM(row, column) TOTAL(all.tally, (row) * (UNKNOWNS + 1) + (column))
    // The damping holds what the tracks leave open, as when half of the picture is sky.
    for (int i = 0; i < UNKNOWNS; i++)
        for (int j = 0; j <= UNKNOWNS; j++) TERM(i, j) = i != j || MEMBER ? 0.0f : i < 6 ? 0.05f : 0.3f;
    FOR_OWN_TRACKS(track) {
        const float support = support_of(error_of(all, track, motion), reach), weight = support * support;
        if (!(weight > 0.0f)) continue;
        const float2 landed = moved_point(motion, SOURCE(track)), p = landed / unit, miss = TARGET(track) - landed;
        const float across[] = {p.x, p.y, 1, 0, 0, 0, -p.x * p.x, -p.x * p.y, miss.x};
        const float down[] = {0, 0, 0, p.x, p.y, 1, -p.x * p.y, -p.y * p.y, miss.y};
        UNROLLED for (int i = 0; i < UNKNOWNS; i++) {
            const float x = weight * (VALUE(track, PIN_XX) * across[i] + VALUE(track, PIN_XY) * down[i]);
            const float y = weight * (VALUE(track, PIN_XY) * across[i] + VALUE(track, PIN_YY) * down[i]);
            UNROLLED for (int j = 0; j <= UNKNOWNS; j++) TERM(i, j) += x * across[j] + y * down[j];
        }
    }
    add_parts(all.tally, UNKNOWNS * (UNKNOWNS + 1));
    for (int pivot = 0; pivot < UNKNOWNS; pivot++) {
        FOR_EACH_SHARE(i, UNKNOWNS) {
            const float factor = SYSTEM(i, pivot) / SYSTEM(pivot, pivot);
            for (int j = pivot; i != pivot && j <= UNKNOWNS; j++) SYSTEM(i, j) -= factor * SYSTEM(pivot, j);
        }
        meet();
    }
    Motion change = no_motion();
    UNROLLED for (int i = 0; i < UNKNOWNS; i++)
        change.at[i] += SYSTEM(i, UNKNOWNS) / SYSTEM(i, i) / (i >= 6 ? unit * unit : i % 3 == 2 ? 1.0f : unit);
    return chained(change, motion);
}

typedef struct {
    float agreeing, only_old, only_new;
    float anchors;  // corners that have not moved at all
    // Of those that agree:
    float likeness;  // the mean
    float corners;   // how many pin down both directions, as a sum of shares
    float2 scatter;  // the standard deviation of their places, as shares of the picture
} Poll;

INLINE Poll poll(Tracks all, Motion old, Motion now, float reach) {
    enum { AGREE, ONLY_OLD, ONLY_NEW, ANCHORS, ALIKE, CORNERS, X, Y, X_SQUARED, Y_SQUARED, ANSWERS };
    float sums[ANSWERS] = {0};
    FOR_OWN_TRACKS(track) {
        const float old_error = sqrt(fabs(error_of(all, track, old)));
        const float new_error = sqrt(fabs(error_of(all, track, now)));
        const bool for_old = old_error < UNMOVED, for_new = new_error < reach;
        // A shear can come near both a still half and a moving one, but the still half is nearer to no motion.
        if (for_old) sums[ONLY_OLD] += new_error > 2.0f * old_error + 0.1f;
        else sums[ONLY_NEW] += for_new;  // without the branch, LLVM 15 never finishes for AMD's gfx90a
        const float corner = CORNER(track);
        sums[ANCHORS] += old_error < 0.08f && corner > 0.05f;
        if (!for_new) continue;
        sums[AGREE]++, sums[ALIKE] += VALUE(track, LIKENESS), sums[CORNERS] += corner;
        const float2 place = SOURCE(track) / (2.0f * all.half_size);
        sums[X] += place.x, sums[X_SQUARED] += place.x * place.x;
        sums[Y] += place.y, sums[Y_SQUARED] += place.y * place.y;
    }
    ADD_UP(all.tally, sums);
    const float share = 1.0f / greater(sums[AGREE], 1.0f);
    const float2 mean = (float2)(sums[X], sums[Y]) * share, squares = (float2)(sums[X_SQUARED], sums[Y_SQUARED]);
    return (Poll){sums[AGREE],         sums[ONLY_OLD], sums[ONLY_NEW],                          sums[ANCHORS],
                  sums[ALIKE] * share, sums[CORNERS],  sqrt(fabs(squares * share - mean * mean))};
}

// A river is a shear that dies out at its bank. Water changes as it goes, and the bank not half as much.
INLINE bool has_bank(Tracks all, Motion last, Motion motion, float gap, float likeness, int landmarks) {
    float count[] = {0};
    FOR_OWN_TRACKS(track)
        *count += error_of(all, track, last) < UNMOVED * UNMOVED && error_of(all, track, motion) < 0.16f * gap * gap &&
                  CORNER(track) > 0.05f && VALUE(track, LIKENESS) > 0.5f * (1.0f + likeness);
    ADD_UP(all.tally, count);
    return gap > 0.8f && likeness < 0.92f && *count > 0.05f * landmarks;
}

// It takes more to start the camera than to keep it going: waves and large objects also move together. A long way,
// which parallax and blur make rough, needs less precision than a short one.
INLINE bool is_camera(Tracks all, Motion last, Motion motion, int landmarks, bool was_moving) {
    const float gap = gap_between(motion, last, all.half_size);
    const Poll votes = poll(all, last, motion, lesser((was_moving ? 2 : 1) * AGREEING + 0.1f * gap, 1.5f));
    if (has_bank(all, last, motion, gap, votes.likeness, landmarks) || !(gap > STILL && gap < 4 * SEARCH)) return false;
    const bool is_widespread =
        lesser(votes.scatter.x, votes.scatter.y) > 0.06f && greater(votes.scatter.x, votes.scatter.y) > 0.16f;
    if (votes.agreeing < 6 || !is_widespread || votes.corners < lesser(0.1f * all.count, was_moving ? 1.0f : 4.0f))
        return false;
    if (was_moving) return votes.only_new > votes.only_old + 0.05f * landmarks && votes.agreeing > 0.2f * landmarks;
    if (votes.anchors > 0.13f * landmarks) return false;  // more than a clock has
    return votes.only_new > 3 * votes.only_old + 0.25f * landmarks && votes.likeness > (gap > 0.8f ? 0.8f : 0.88f) &&
           votes.agreeing > (votes.likeness > 0.95f ? 0.4f : 0.6f) * landmarks;
}

// Whole pixels at the centre are carried, so that a pan blurs nothing. The rest stays to be warped.
INLINE Motion rest_of(Motion motion) {
    const float2 shift = (float2)(motion.at[2], motion.at[5]);
    return shift_by(shift - floor(shift + 0.5f));
}

INLINE void fit(Tracks all, Following step, global float *pose, local int *usable) {
    global float *kept = pose + POSE_VALUES;
    const Motion last = load_motion(kept + MOTION);
    const bool was_moving = kept[UNREST_LEFT] > SETTLED_FRAMES - MOVING_FRAMES;
    float counts[3] = {0};
    FOR_EACH_SHARE(i, all.count) counts[0] += all.values[i * TRACK_VALUES + LIKENESS] > -1.0f;
    FOR_OWN_TRACKS(track) counts[1]++, counts[2] += error_of(all, track, last) < STILL * STILL;
    ADD_UP(all.tally, counts);
    const int landmarks = counts[0], followed = counts[1], unmoved = counts[2];
    Motion found = last;
    if (followed >= 6 && (was_moving || unmoved < 0.7f * followed)) {
        Motion motion = best_guess(all, last, usable, followed);
        for (int round = 0; round < 4; round++) motion = refined(all, motion, round ? round < 3 ? 2.0f : 1.0f : 4.0f);
        if (is_camera(all, last, motion, landmarks, was_moving))
            found = either(gap_between(motion, no_motion(), all.half_size) < STILL, no_motion(), motion);
    }
    const float matched = poll(all, last, found, 1.5f).agreeing / (float)greater(landmarks, 1);
    if (MEMBER) return;
    const bool can_tell = landmarks >= greater(4, all.count / 10);
    const bool is_lost = can_tell && kept[USUAL_MATCH] > 0.3f && matched < 0.12f * kept[USUAL_MATCH];
    pose[IS_LOST] = is_lost;
    pose[USUAL_MATCH] = kept[USUAL_MATCH] + (can_tell ? is_lost ? 0.02f : 0.5f : 0.0f) * (matched - kept[USUAL_MATCH]);
    pose[OFFSET] = gap_between(found, no_motion(), all.half_size);
    pose[OFFSET_X] = found.at[2], pose[OFFSET_Y] = found.at[5];
    const float strayed = fabs(found.at[2] - kept[OFFSET_X]) + fabs(found.at[5] - kept[OFFSET_Y]);
    pose[KNOCKED_FOR] = !step.follows && pose[OFFSET] > 1.5f && strayed < 0.5f ? kept[KNOCKED_FOR] + 1 : 0;
    if (!step.follows || is_lost) found = last;

    const bool has_moved = gap_between(found, last, all.half_size) > 0.0f;
    const float reach = gap_between(found, no_motion(), all.half_size);
    pose[UNREST_LEFT] = has_moved ? SETTLED_FRAMES : greater(kept[UNREST_LEFT] - 1, 0.0f);
    const bool settles = reach > 0.0f && !is_lost && (pose[UNREST_LEFT] == 0 || !step.follows);
    const bool carries = settles || reach > FAR;
    const Motion motion = either(settles, no_motion(), either(carries, rest_of(found), found));
    pose[HAS_MOVED] = has_moved, pose[HAD_MOVED] = kept[HAS_MOVED], pose[IS_CARRIED] = carries;
    pose[IS_WARPED] = reach > 0.0f && !settles;
    store_motion(pose + SIGHTING, found);
    store_motion(pose + MOTION, motion);
    store_motion(pose + RETURN, inverted(motion));
    store_motion(pose + CARRY, chained(inverted(found), motion));
    store_motion(pose + TRAVEL, either(has_moved, chained(found, inverted(last)), no_motion()));
    for (int i = 0; step.keeps && i < POSE_VALUES; i++) kept[i] = pose[i];
}

KERNEL(fit_motion) {
    local int usable[MOST_PATCHES];
    local float tally[UNKNOWNS * (UNKNOWNS + 1) * TALLY_ROW];
    fit((Tracks){tracks, patches, 0.5f * (float2)(span_x, span_y), tally}, *steps, pose, usable);
}
