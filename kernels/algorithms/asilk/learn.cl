// ILK's step (Cheng et al. 2011, Eqs. 15 to 18), with its cap set by the judge: full on background, and none under or
// beside an object.

#define MATURE 30.0f       // frames after which a quiet pixel may learn lazily
#define OLDEST 2000.0f
#define SETTLING_FRAMES 6  // after which a colour that stays, and is no object, replaces the background
#define YOUNG_NOISE 30.0f  // leeway for ground that has not learned its own noise yet

typedef struct {
    Spot scene;
    truth learns;
} Lesson;

INLINE void keep_words(Lesson lesson, int field, ints words) {
    put_words(lesson.scene, field, lesson.learns ? words : words_at(lesson.scene, field));
}

INLINE void keep(Lesson lesson, int field, floats value, int units) {
    keep_words(lesson, field, rounded(value * (float)units));
}

INLINE void pull_level(Lesson lesson, int field, floats target, floats rate) {
    const floats words = to_floats(words_at(lesson.scene, field));
    rate = lesson.learns ? rate : ALL(0.0f);
    put_words(lesson.scene, field, rounded(words + rate * (target * LEVEL_UNITS - words)));
}

INLINE void pull_shade(Lesson lesson, int field, Shade target, floats rate) {
    FOR_EACH_PART(c) pull_level(lesson, field + c, target.at[c], rate);
}

// Returns the squared distance to the nearest slot.
INLINE floats learn_slots(Lesson lesson, Shade shade, floats spread, floats cap, floats decay, truth adopts) {
    floats weights[SLOTS], score = 0.0f, nearest = 1e9f, nearest_weight = 0.0f, lightest = 2.0f;
    ints nearest_slot = 0, lightest_slot = 0;
    FOR_EACH_SLOT(slot) {
        const floats weight = weights[slot] = value_at(lesson.scene, WEIGHT + slot, SHARE_UNITS) * (1.0f - decay);
        const floats gap = squared_distance(shade, shade_at(lesson.scene, SLOT + 3 * slot));
        score += weight * likeness(gap, spread);
        const truth is_nearer = (gap < nearest) & (weight > 0.0f);
        nearest_slot = is_nearer ? (ints)slot : nearest_slot, nearest_weight = is_nearer ? weight : nearest_weight;
        nearest = is_nearer ? gap : nearest;
        lightest_slot = weight < lightest ? (ints)slot : lightest_slot, lightest = least(lightest, weight);
    }
    const truth merges = (nearest < 9.0f * spread * spread) & !adopts;
    const floats added = adopts ? ALL(0.3f) : least(at_least(1.0f - score, 0.0f), cap);
    const floats pull = merges ? at_most(2.0f * cap / (nearest_weight + cap), 0.5f) : ONE_IF(added > 0.0f);
    FOR_EACH_SLOT(slot) {
        const truth chosen = (merges ? nearest_slot : lightest_slot) == slot;
        const floats grown = merges ? weights[slot] + added : weights[slot] + pull * (added - weights[slot]);
        keep(lesson, WEIGHT + slot, at_most(chosen ? grown : weights[slot], 1.5f), SHARE_UNITS);
        if (any_lane(chosen)) pull_shade(lesson, SLOT + 3 * slot, shade, chosen ? pull : ALL(0.0f));
    }
    return nearest;
}

// Counts the frames under an object, and tells when they pass the hold.
INLINE truth outstays(Lesson lesson, truth covered, int hold) {
    const ints old = (words_at(lesson.scene, HELD_HIGH) & 0x7fff) << 15 | (words_at(lesson.scene, HELD_LOW) & 0x7fff);
    if (!any_lane(covered | (old != 0))) return 0;
    const truth released = covered & (old >= hold);
    const ints held = released ? (ints)0 : covered ? old + 1 : greater(old - 4, (ints)0);
    keep_words(lesson, HELD_LOW, held & 0x7fff);
    keep_words(lesson, HELD_HIGH, held >> 15);
    return released;
}

INLINE void learn_blindly(Lesson lesson, floats luma, floats to_previous, truth fresh, floats frames, float first_age) {
    const floats lived = value_at(lesson.scene, LIVED, AGE_UNITS), usual = level_at(lesson.scene, BLIND_LUMA);
    const floats rate = fresh ? ALL(1.0f) : most(0.02f * frames, frames / (lived + frames));
    const floats reach = 3.0f * level_at(lesson.scene, BLIND_DEVIATION) + 2.0f;
    const floats gap = most(least(luma - usual, reach), -reach);
    pull_level(lesson, BLIND_LUMA, fresh ? luma : usual + gap, rate);
    pull_level(lesson, BLIND_DEVIATION, fresh ? ALL(3.0f) : magnitude(gap), rate);
    pull_level(lesson, UNREST, fresh ? ALL(2.0f) : at_most(to_previous, 40.0f), rate);
    keep(lesson, LIVED, fresh ? ALL(first_age) : at_most(lived + frames, OLDEST), AGE_UNITS);
}

// `frames` is how many this lesson stands for.
INLINE void learn_spot(Lesson lesson, Spot picture, Step step, floats belief, floats belief_nearby, floats frames) {
    const Spot scene = lesson.scene;
    const Shade shade = shade_at(picture, LUMA);
    const floats seen = value_at(scene, SEEN, AGE_UNITS), spread = spread_at(scene);
    const truth fresh = seen == 0.0f, covered = (belief > 0.5f) & !fresh;
    const floats doubt = at_least(1.0f - 2.0f * belief_nearby, 0.0f), licence = doubt * doubt;
    const floats youth = frames / (seen + frames), pace = frames * step.pace;
    const floats to_background = distance_between(shade, shade_at(scene, BACKGROUND));
    const floats to_previous = distance_between(shade, shade_at(scene, PREVIOUS));
    const floats share = licence * at_most(most(0.02f * pace, 0.25f * youth), 0.5f);
    const floats decay = licence * at_most(most(0.004f * pace, 0.25f * youth), 0.5f);

    // A ghost, or new light. Ground that was only glimpsed may itself have been an object. What that uncovers can look
    // like an object too, and only time tells, so there the judge is overruled.
    const truth is_new_ground =
        (belief_nearby < 0.04f) & (2.5f * to_previous < to_background) & (to_background > 4.0f * spread);
    const truth contests = covered & (seen < step.glimpse) & (4.0f * to_previous < to_background + YOUNG_NOISE);
    const ints settled = greater(words_at(scene, SETTLED) + ((is_new_ground | contests) ? (ints)1 : (ints)-2), (ints)0);
    const truth has_settled = settled >= SETTLING_FRAMES;
    const truth outlasts = contests & has_settled & (to_floats(settled) >= seen * seen);
    const truth adopts = outstays(lesson, covered, step.hold) | outlasts | fresh;
    const truth replaces = adopts | (is_new_ground & has_settled);
    const floats to_slot = learn_slots(lesson, shade, spread, share, decay, adopts);
    const floats averaged = value_at(scene, AVERAGED, AGE_UNITS);
    const floats rate =
        replaces ? ALL(1.0f) : licence * at_most(most(0.02f * pace, frames / (averaged + frames)), 0.5f);
    pull_shade(lesson, BACKGROUND, shade, rate);
    if (any_lane((words_at(picture, ALPHA) | words_at(scene, OPACITY)) != 0))
        pull_level(lesson, OPACITY, level_at(picture, ALPHA), rate);
    pull_shade(lesson, RECENT, shade, fresh ? ALL(1.0f) : frames > 1.0f ? ALL(0.5f) : ALL(0.15f));
    keep_words(lesson, SETTLED, replaces ? (ints)0 : settled);
    keep(lesson, AVERAGED,
         fresh ? ALL(step.first_age) : replaces ? ALL(1.0f) : at_most(averaged + licence * frames, OLDEST),
         AGE_UNITS);
    keep(lesson, SEEN, fresh ? ALL(step.first_age) : at_most(seen + licence * frames, OLDEST), AGE_UNITS);

    // Each measure of noise takes only a bounded step, so that a missed object widens it little.
    const floats noise_rate = fresh ? ALL(1.0f) : licence * at_most(most(0.02f * pace, 0.5f * youth), 0.5f);
    const floats deviation = level_at(scene, DEVIATION), first_guess = 3.0f;
    pull_level(lesson, SPREAD, fresh ? first_guess : least(root(to_slot), 3.0f * spread + 1.0f), noise_rate);
    pull_level(lesson, DEVIATION,
               fresh ? first_guess : at_most(least(to_background, 4.0f * deviation + 2.0f), 100.0f), noise_rate);
    learn_blindly(lesson, shade.at[0], to_previous, fresh, frames, step.first_age);

    const ints past_verdicts = words_at(scene, BELIEF) | words_at(scene, HABIT) | words_at(scene, UNFOUNDED);
    if (!any_lane((belief > 0.0f) | (past_verdicts != 0))) return;
    const floats verdict = adopts ? ALL(0.0f) : belief;
    const floats habit = adopts ? ALL(0.0f) : value_at(scene, HABIT, SHARE_UNITS);
    keep(lesson, BELIEF, verdict < 0.01f ? ALL(0.0f) : verdict, SHARE_UNITS);
    keep(lesson, HABIT, habit + 0.03f * frames * (verdict - habit), SHARE_UNITS);
    const truth unfounded = covered & (surprise_of(to_slot, to_background * to_background, spread) < USUAL);
    const ints doubted = words_at(scene, UNFOUNDED) + (unfounded ? (ints)1 : (ints)-4);
    keep_words(lesson, UNFOUNDED, greater((ints)0, lesser(doubted, (ints)(2 * PATIENCE))));
}

KERNEL(learn_pixels) {
    const int y = get_global_id(1);
    const Canvas from = CURRENT_SCENE(size), to = CANVAS(scene, size, FIELDS), now = CURRENT_PICTURE(size);
    const Step step = *steps;
    if (!IS_INNER_ROW(y, size) || light[IS_SUSPENDED] != 0.0f) return;
    const bool is_due = y % LAZY_FRAMES == light[PHASE];
    for (int field = 0; from.values != to.values && field < FIELDS; field++) FOR_EACH_COLUMN(x, size.x)
        store_lanes(short, load_lanes(short, field_at(from, field, x, y)), field_at(to, field, x, y));
    FOR_EACH_COLUMN(x, size.x) {
        const Spot picture = {now, x, y}, spot = {to, x, y};
        const truth valid = words_at(picture, VALID) != 0, active = is_active(cells, spot);
        if (!any_lane(valid)) continue;
        const truth lazy = !active & (words_at(spot, SEEN) > (int)(MATURE * AGE_UNITS)) & (words_at(spot, BELIEF) == 0);
        if (is_due) fetch_all_below(spot, LAZY_FRAMES);
        if (any_lane(active)) {
            fetch_below(spot, 0, FIELDS);
        } else {
            fetch_below(spot, PREVIOUS, SLOT);
            fetch_below(spot, BELIEF, SEEN + 1);
        }
        Lesson lesson = {spot, valid & (!lazy | in_every_lane(is_due))};
        if (any_lane(lesson.learns)) {
            global const float *own = odds + pixel_of(spot);
            floats belief = 0.0f, nearby = 0.0f;
            if (any_lane(active)) {
                UNROLLED for (int i = 0; i < 9; i++)
                    nearby = most(nearby, load_lanes(float, own + (i / 3 - 1) * size.x + i % 3 - 1));
                belief = active ? logistic(load_lanes(float, own) + (step.bias - step.caution - ODDS_OFFSET)) : belief;
                nearby = active ? logistic(nearby + (step.bias - step.caution - ODDS_OFFSET)) : ALL(0.0f);
            }
            learn_spot(lesson, picture, step, belief, nearby, lazy ? ALL(LAZY_FRAMES) : ALL(1.0f));
        }
        lesson.learns = valid;
        FOR_EACH_PART(c) keep_words(lesson, PREVIOUS + c, words_at(picture, LUMA + c));
    }
}
