// Trims the mask's outline, and lets the mask decide how much each pixel learns.

#define WIDEST_SPREAD 25.0f

typedef struct {
    truth scored, ghost;
    truth under, beside;  // within 1 and within 4 pixels of an object
    ints cover;           // object pixels within 7x7
} Setting;

// Most of the picture is far from the mask, and the cells tell so at a fraction of a box sum's cost.
INLINE bool may_be_beside_mask(Scene scene, global const uchar *cells, Spot spot) {
    const int across = scene.blocks * (BLOCK / CELL), down = parts(scene.height, CELL);
    uint marks = 0;
    UNROLLED for (int y = -1; y <= 1; y++) {
        UNROLLED for (int x = -1; x < (LANES + CELL - 1) / CELL; x += 4) {
            const int left = between((uint)spot.x / CELL + x, 0, across - 4);
            const int row = between((uint)spot.y / CELL + y, 0, down - 1);
            marks |= as_uint(load_vector(uchar, 4, cells + cell_at(scene, left, row)));
        }
    }
    return marks;
}

INLINE Setting setting_of(Scene scene, Spot spot, truth scored) {
    const Setting setting = {scored, has(read_sheet(LABELS), GHOST), objects_within(scene, spot, 1) != 0,
                             objects_within(scene, spot, 4) != 0, objects_within(scene, spot, 3)};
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

INLINE void measure_drift(Scene scene, Spot spot, truth clear, global int *drifts) {
    global int *drift = drifts + 2 * (region_of(scene, spot) * DRIFT_SUMS + (uint)spot.y % REGION / DRIFT_ROWS);
    const floats expected = predicted_luma(scene, spot, scene.gains[region_of(scene, spot)]);
    const floats excess = (read_levels(sheet_at(scene, LUMA, spot)) + 4.0f) / (expected + 4.0f) - 1.0f;
    const truth telling = clear & (magnitude(excess) < 0.2f);
    const floats weight = telling ? at_most(expected * (1.0f / 60), 1) * DRIFT_UNITS : (floats)0;
    group_add(drift, lane_total(rounded(weight * excess)));
    group_add(drift + 1, lane_total(rounded(weight)));
}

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
    bool grey, flooded, restarts;
} Stage;

// Updates what a pixel knows besides its slots. Returns the cap on the weight of its sample.
INLINE floats track_pixel(Scene scene, Spot spot, Step step, Setting setting, Stage stage) {
    const floats novelty = read_novelty(scene, spot);
    const truth calm = !(track_flicker(scene, spot, step, setting, novelty) | in_every_lane(stage.flooded));
    const truth released = track_hold(scene, spot, step, setting) | setting.ghost;
    const truth under = setting.under & calm, beside = setting.beside & calm;
    const float open_cap = greater(step.cap, 0.25f * stage.youth),
        zone_cap = greater(step.zone_share * step.cap, 0.1f * stage.youth);
    const floats cap =
        released ? (floats)greater(step.cap, 0.02f) : under ? (floats)0 : beside ? (floats)zone_cap : (floats)open_cap;

    // The spread settles where the pixel's novelty is the usual one.
    const floats change =
        greater(step.spread_rate, 0.3f * stage.youth) * (at_most(novelty, 1.5f) * (1 / USUAL_NOVELTY) - 1.0f);
    const floats spread = to_floats(read_record(SPREAD)) * (1.0f + (beside ? 0.5f * change : change));
    const float least = step.least_spread * (stage.grey ? 0.735f : 1);
    update_record(SPREAD, setting.scored & !under & !released,
        rounded(within(spread, least * SPREAD_UNITS, WIDEST_SPREAD * SPREAD_UNITS)));
    return setting.scored ? cap : (floats)0;
}

// Trims the mask, and returns the cap.
INLINE floats review_spot(Scene scene, Spot spot, Step step, Stage stage, bool beside_mask, global int *drifts) {
    const ints traits = stage.restarts ? (ints)0 : read_sheet(TRAITS);
    const truth scored = has(traits, SCORED), valid = has(read_sheet(INPUT_FLAGS), VALID);
    const Setting setting = beside_mask ? setting_of(scene, spot, scored) : (Setting){scored, 0, 0, 0, 0};
    ints outcomes = beside_mask ? flag(scored & survives_trim(scene, spot, step, setting), SHOWN) : (ints)0;
    floats cap = 0;
    if (step.learns) {
        fetch_record_below(scene, spot);
        if (spot.y % DRIFT_ROWS == 1) measure_drift(scene, spot, scored & !setting.beside, drifts);
        cap = track_pixel(scene, spot, step, setting, stage);
        update_record(LAST_LUMA, valid, read_sheet(LUMA));
        outcomes |= flag(((traits & (MERGES | NEAREST)) == MERGES) & !setting.under, USUAL) |
                    flag((valid & !scored) | setting.ghost, FRESH);
    }
    write_sheet(OUTCOMES, outcomes);
    return cap;
}

kernel void learn_pixels(ASILK_ARGUMENTS) {
    OPEN_SCENE;
    const Stage stage = {2.0f / (status[AGE] + 1), status[IS_GREY], status[IS_FLOODED], tallies[RESTARTS]};
    FOR_EACH_STRETCH(stretch) {
        Spots near = 0;
        FOR_ALL_SPOTS(i) near |= (Spots)may_be_beside_mask(scene, cells, SPOT(i)) << i;
        floats caps[SPOTS];
        FOR_SPOTS_IN(i, all_spots(stretch) & ~near) caps[i] = review_spot(scene, SPOT(i), step, stage, false, drifts);
        FOR_SPOTS_IN(i, near) caps[i] = review_spot(scene, SPOT(i), step, stage, true, drifts);
        if (step.learns) update_slots(scene, stretch, caps, stage.grey, stage.restarts);
    }
}
