// Trims the mask's outline, and takes ILK's learning step with a cap that the mask sets.

#define FIRST_SPREAD 6.0f
#define WIDEST_SPREAD 25.0f
#define DRIFT_ROWS 4  // one row in this many measures the drift of the light

typedef struct {
    truth scored, ghost;
    truth under, beside;  // within 1 and within 4 pixels of an object
    ints cover;           // object pixels within 7x7
} Setting;

INLINE Setting setting_of(Scene scene, Spot spot, ints traits) {
    Setting setting = {has(traits, SCORED), has(read_sheet(LABELS), GHOST), 0, objects_within(scene, spot, 4) != 0, 0};
    if (any_lane(setting.beside)) {
        setting.under = objects_within(scene, spot, 1) != 0;
        setting.cover = objects_within(scene, spot, 3);
    }
    return setting;
}

// Slopes and pooling make the mask too fat, so outline pixels with little of the local contrast go.
INLINE truth survives_trim(Scene scene, Spot spot, Step step, Setting setting) {
    const ints labels = read_sheet(LABELS);
    const truth object = has(labels, OBJECT);
    if (!any_lane(object)) return object;
    const floats around = to_floats(box_sum(scene, LABELS, spot, 3, CONTRAST, 0));
    const truth faint = to_floats((labels & CONTRAST) * setting.cover) < step.trim * around;
    return object & !(faint & (20 * setting.cover < 17 * box_area(scene, spot, 3)));
}

INLINE void measure_drift(Scene scene, Spot spot, floats luma, float gain, truth clear, global int *drift) {
    const floats expected = predicted_luma(scene, spot, gain), excess = (luma + 4.0f) / (expected + 4.0f) - 1.0f;
    const truth telling = clear & (magnitude(excess) < 0.2f);
    const floats weight = telling ? at_most(expected * (1.0f / 60), 1) * DRIFT_UNITS : (floats)0;
    atomic_add(drift, lane_total(rounded(weight * excess)));
    atomic_add(drift + 1, lane_total(rounded(weight)));
}

INLINE ints slot_units(floats level) { return rounded(within(level * LEVEL_UNITS, -32767, 32767)); }

INLINE void pull_slot(Scene scene, Spot spot, int slot, Features sample, floats share) {
    UNROLLED for (int f = 0; f < FEATURES; f++) {
        const floats old = read_levels(slot_at(scene, slot, f, spot));
        write_words(slot_at(scene, slot, f, spot), slot_units(old + share * (sample.at[f] - old)));
    }
}

INLINE void swap_words(global void *a, global void *b, truth where) {
    const ints old_a = read_signed(a), old_b = read_signed(b);
    write_words(a, where ? old_b : old_a);
    write_words(b, where ? old_a : old_b);
}

INLINE void promote(Scene scene, Spot spot, int slot, truth where) {
    if (!any_lane(where)) return;
    swap_words(record_at(scene, 0, spot), record_at(scene, slot, spot), where);
    UNROLLED for (int f = 0; f < FEATURES; f++)
        swap_words(slot_at(scene, 0, f, spot), slot_at(scene, slot, f, spot), where);
}

INLINE ints lightest_slot(Scene scene, Spot spot) {
    ints lightest = 1, least = read_record(1);
    UNROLLED for (int slot = 2; slot < SLOTS; slot++) {
        const ints weight = read_record(slot);
        lightest = weight < least ? (ints)slot : lightest;
        least = lesser(least, weight);
    }
    return lightest;
}

// The sample joins its nearest slot if that is close, and otherwise replaces the lightest.
INLINE void update_slots(Scene scene, Spot spot, Features sample, ints traits, floats cap) {
    const truth learning = cap > 0.0f, merges = has(traits, MERGES);
    if (!any_lane(learning)) return;
    const floats keep = 1.0f - 0.1f * cap;
    cap = at_most(cap, 1);
    const floats added = lesser(at_least(1.0f - read_share(sheet_at(scene, SUPPORT, spot)) * keep, 0), cap);
    const ints target = learning ? (merges ? traits & NEAREST : lightest_slot(scene, spot)) : (ints)SLOTS;
    for (int slot = 0; slot < SLOTS; slot++) {
        const truth chosen = target == slot;
        floats weight = read_share(record_at(scene, slot, spot)) * keep;
        weight = chosen ? (merges ? weight + added : added) : weight;
        // Rounding down lets an unused slot decay all the way. The heaviest stays, as the mark of a started pixel.
        const ints units = to_ints(within(weight * SHARE_UNITS, 0, 65535));
        write_record(slot, slot == 0 ? greater(units, learning & 1) : units);
        if (!any_lane(chosen)) continue;
        const floats pull = at_most(2.0f * greater(added, 0.25f * cap) / (weight + 1e-9f), 0.5f);
        pull_slot(scene, spot, slot, sample, chosen ? (merges ? pull : (floats)1) : (floats)0);
        if (slot) promote(scene, spot, slot, chosen & (units > read_record(0)));
    }
}

#define update_record(field, where, value) write_record(field, (where) ? (value) : read_record(field))

// Whether the pixel turns novel and back so often that it must be water or leaves. Those learn even under the mask.
INLINE truth track_flicker(Scene scene, Spot spot, Step step, Setting setting, floats novelty) {
    const truth novel = novelty > 5.0f;
    const floats old = read_share(record_at(scene, FLICKER, spot));
    const floats flicker =
        old + 0.02f * ((novel != has(read_record(LAST_COVER), WAS_NOVEL) ? (floats)1 : (floats)0) - old);
    update_record(FLICKER, setting.scored, rounded(flicker * SHARE_UNITS));
    update_record(LAST_COVER, setting.scored, setting.cover | flag(novel, WAS_NOVEL));
    return flicker >= step.restless;
}

// Whether an object has stood here for longer than the hold.
INLINE truth track_hold(Scene scene, Spot spot, Step step, Setting setting) {
    global int *held = scene.held + pixel_of(scene, spot);
    const ints old = load_lanes(int, held);
    const ints frames = setting.under ? lesser(old, (ints)(1 << 30)) + 1 : greater(old - 4, (ints)0);
    store_lanes(int, setting.scored ? frames : old, held);
    return setting.under & (frames > step.hold);
}

typedef struct {
    float youth;  // near 1 at first, and falling
    bool grey, flooded;
} Stage;

INLINE void learn_spot(Scene scene, Spot spot, Step step, Setting setting, Features sample, ints traits, Stage stage) {
    const floats novelty = read_novelty(scene, spot);
    const truth calm = !(track_flicker(scene, spot, step, setting, novelty) | in_every_lane(stage.flooded));
    const truth released = track_hold(scene, spot, step, setting) | setting.ghost;
    const truth under = setting.under & calm, beside = setting.beside & calm;
    const float open_cap = greater(step.cap, 0.25f * stage.youth),
        zone_cap = greater(step.zone_share * step.cap, 0.1f * stage.youth);
    const floats cap =
        released ? (floats)greater(step.cap, 0.02f) : under ? (floats)0 : beside ? (floats)zone_cap : (floats)open_cap;
    update_slots(scene, spot, sample, traits, setting.scored ? cap : (floats)0);

    // The spread settles where the pixel's novelty is the usual one.
    const floats change =
        greater(step.spread_rate, 0.3f * stage.youth) * (at_most(novelty, 1.5f) * (1 / USUAL_NOVELTY) - 1.0f);
    const floats spread = to_floats(read_record(SPREAD)) * (1.0f + (beside ? 0.5f * change : change));
    const float least = step.least_spread * (stage.grey ? 0.735f : 1);
    update_record(SPREAD, setting.scored & !under & !released,
        rounded(within(spread, least * SPREAD_UNITS, WIDEST_SPREAD * SPREAD_UNITS)));
}

// Forgets the pixels in `reset`, and gives those in `seeded` one slot.
INLINE void start_pixels(Scene scene, Spot spot, Features sample, truth reset, truth seeded) {
    for (int field = 0; field < RECORD; field++) update_record(field, reset, (ints)0);
    global int *held = scene.held + pixel_of(scene, spot);
    store_lanes(int, reset ? (ints)0 : load_lanes(int, held), held);
    update_record(0, seeded, (ints)(int)SHARE_UNITS);
    update_record(SPREAD, seeded, (ints)(int)(FIRST_SPREAD * SPREAD_UNITS));
    pull_slot(scene, spot, 0, sample, seeded ? (floats)1 : (floats)0);
}

kernel void learn_pixels(ASILK_ARGUMENTS) {
    OPEN_SCENE;
    const Stage stage = {2.0f / (status[AGE] + 1), status[IS_GREY], status[IS_FLOODED]};
    const bool restarts = tallies[RESTARTS];
    FOR_EACH_SPOT(spot) {
        fetch_state_ahead(scene, spot);
        const ints traits = restarts ? (ints)0 : read_sheet(TRAITS);
        const Setting setting = setting_of(scene, spot, traits);
        ints outcomes = flag(setting.scored & survives_trim(scene, spot, step, setting), SHOWN);
        if (step.learns) {
            const int region = region_of(scene, spot);
            const float gain = gains[region], inverse = 1 / gain;
            Features sample = features_at(scene, spot, stage.grey);
            if (spot.y % DRIFT_ROWS == 1)
                measure_drift(scene, spot, sample.at[LUMA], gain, setting.scored & !setting.beside,
                              drifts + 2 * region);
            UNROLLED for (int f = 0; f < FEATURES; f++) sample.at[f] *= inverse;
            learn_spot(scene, spot, step, setting, sample, traits, stage);
            const truth valid = has(read_sheet(INPUT_FLAGS), VALID), seeded = valid & !setting.scored;
            if (restarts || any_lane(seeded))
                start_pixels(scene, spot, sample, seeded | in_every_lane(restarts), seeded);
            update_record(LAST_LUMA, valid, read_sheet(LUMA));
            outcomes |= flag(((traits & (MERGES | NEAREST)) == MERGES) & !setting.under, USUAL) |
                flag(seeded | setting.ghost, FRESH);
        }
        write_sheet(OUTCOMES, outcomes);
    }
}
