// How new each pixel is to its slots, and what later kernels need to know about it.

#define USUAL_NOVELTY 0.65f
#define TRUSTED_WEIGHT 0.06f
#define MERGING_DISTANCE 2.0f
#define EVIDENCE_UNITS 128.0f

typedef struct {
    floats variance, chroma_precision, slope_variance;
    float gain, shade_cost;
} Tolerance;

typedef struct {
    floats novelty, support, distance;
    ints nearest;
} Match;

INLINE Features load_slot(Scene scene, int slot, Spot spot) {
    Features features;
    UNROLLED for (int f = 0; f < FEATURES; f++) features.at[f] = read_levels(slot_at(scene, slot, f, spot));
    return features;
}

// The squared distance in a pair of features, with the slot's pair multiplied by `factor`.
INLINE floats pair_gap(Features seen, Features slot, int first, floats factor) {
    return squared(seen.at[first] - slot.at[first] * factor) +
        squared(seen.at[first + 1] - slot.at[first + 1] * factor);
}

INLINE floats slope_energy(Features features) { return squared(features.at[SLOPE_X]) + squared(features.at[SLOPE_Y]); }

// Half the squared distance to a slot. `lenient` is the same with mild darkening made cheap.
INLINE floats distance_to(Features seen, Features slot, Step step, Tolerance tolerance, floats *lenient) {
    const floats expected = within(slot.at[LUMA] * tolerance.gain, 0, 255);
    const floats ratio = (seen.at[LUMA] + 8.0f) / (expected + 8.0f), dimming = within(ratio, 0.5f, 1) * tolerance.gain;
    const floats luma =
        squared(seen.at[LUMA] - expected) / (tolerance.variance + squared(step.relative_spread * expected));
    const floats slope_variance =
        tolerance.slope_variance + 0.0625f * tolerance.gain * tolerance.gain * slope_energy(slot);
    const floats others = pair_gap(seen, slot, BLUENESS, dimming) * tolerance.chroma_precision +
                          pair_gap(seen, slot, SLOPE_X, dimming) / slope_variance;
    const truth mild = (ratio > step.darkest_shade) & (ratio < 1.0f);
    *lenient = 0.5f * ((mild ? at_most(luma, tolerance.shade_cost) : luma) + others);
    return 0.5f * (luma + others);
}

INLINE Match match_slots(Scene scene, Spot spot, Features seen, Step step, Tolerance tolerance) {
    Match match = {0, 0, 99, 0};
    floats density = 1e-17f;
    for (int slot = 0; slot < SLOTS; slot++) {
        const ints units = read_record(slot);
        if (!any_lane(units != 0)) continue;
        floats lenient;
        const floats distance = distance_to(seen, load_slot(scene, slot, spot), step, tolerance, &lenient);
        const floats weight = to_floats(units) * (1 / SHARE_UNITS), likeness = exponential(-lenient);
        density += squared(at_most(weight * (1 / TRUSTED_WEIGHT), 1)) * likeness;
        match.support += weight * likeness;
        const truth nearer = (distance < match.distance) & (units != 0);
        match.distance = nearer ? distance : match.distance;
        match.nearest = nearer ? (ints)slot : match.nearest;
    }
    match.novelty = -logarithm(density);
    return match;
}

// Whether more light has pushed a channel of the usual colour to the top of its range, and the pixel shows that.
INLINE truth is_clipped_as_predicted(Features seen, Features usual, ints input, float gain, bool grey) {
    const floats blueness = grey ? (floats)0 : usual.at[BLUENESS], redness = usual.at[REDNESS];
    const floats blue = 1.5f * blueness + 0.25f * redness,
        other = greater(-0.75f * redness, 1.25f * redness) - 0.5f * blueness;
    return has(input, CLIPPED) & (gain * (usual.at[LUMA] + greater(blue, other)) > CLIPPING) &
           (seen.at[LUMA] > 0.75f * at_most(usual.at[LUMA] * gain, 255));
}

// DIMMED is darker than usual, with the same colour. SHADED has the same texture too.
INLINE ints shade_traits(Features seen, Features usual, floats expected, Tolerance tolerance) {
    const floats ratio = (seen.at[LUMA] + 4.0f) / (expected + 4.0f), dimming = ratio * tolerance.gain;
    const floats tint = pair_gap(seen, usual, BLUENESS, dimming) * 0.25f;
    const truth dimmed = (ratio > 0.35f) & (ratio < 0.88f) & (tint < tolerance.variance) &
        (squared(expected - seen.at[LUMA]) > 4.0f * tolerance.variance);
    const truth textured_alike = tint + pair_gap(seen, usual, SLOPE_X, dimming) * 0.125f < tolerance.variance;
    return flag(dimmed, DIMMED) | flag(dimmed & textured_alike, SHADED);
}

// Compares the pixel with its heaviest slot and with the last frame. Returns traits.
INLINE ints describe(Scene scene, Spot spot, Features seen, Features usual, Step step, Tolerance tolerance) {
    const floats gain = tolerance.gain, expected = within(usual.at[LUMA] * gain, 0, 255);
    const floats chroma =
        rough_length(seen.at[BLUENESS] - usual.at[BLUENESS] * gain, seen.at[REDNESS] - usual.at[REDNESS] * gain);
    write_sheet(CONTRASTS, rounded(at_most(rough_length(seen.at[LUMA] - expected, 2.0f * chroma), CONTRAST)));
    write_sheet(MODEL_BLUENESS, rounded(within(usual.at[BLUENESS] * gain, -255, 255) * LEVEL_UNITS));
    write_sheet(MODEL_REDNESS, rounded(within(usual.at[REDNESS] * gain, -255, 255) * LEVEL_UNITS));
    const floats usual_slope = rough_length(usual.at[SLOPE_X], usual.at[SLOPE_Y]) * gain;
    const floats seen_slope = rough_length(seen.at[SLOPE_X], seen.at[SLOPE_Y]);
    write_sheet(SLOPES, rounded(at_most(usual_slope, 255)) << 8 | rounded(at_most(seen_slope, 255)));

    const floats energy = slope_energy(usual), lit_energy = energy * gain * gain;
    const floats product = seen.at[SLOPE_X] * usual.at[SLOPE_X] + seen.at[SLOPE_Y] * usual.at[SLOPE_Y];
    const floats change = seen.at[LUMA] - read_levels(record_at(scene, LAST_LUMA, spot));
    ints traits = flag(squared(change) > 9.0f * tolerance.variance, MOVING) | flag(lit_energy > 64.0f, TEXTURED) |
                  flag((lit_energy > 64.0f) & (product * magnitude(product) > 0.81f * energy * slope_energy(seen)),
                      AGREES);
    traits |= flag(squared(change) > 0.0625f * lit_energy + 3.0f * tolerance.variance, SHIFTING);
    UNROLLED for (int axis = 0; axis < 2; axis++) {
        const floats slope = usual.at[SLOPE_X + axis] * gain;
        const truth edge = squared(slope) > 6.0f * tolerance.variance;
        const truth kept = squared(seen.at[SLOPE_X + axis] - slope) < 0.25f * squared(slope);
        traits |= flag(edge, EDGE << axis) | flag(edge & kept, KEPT << axis);
    }
    if (step.marks_shadows) traits |= shade_traits(seen, usual, expected, tolerance);
    return traits;
}

kernel void score_pixels(ASILK_ARGUMENTS) {
    OPEN_SCENE;
    const bool grey = status[IS_GREY];
    FOR_EACH_SPOT(spot) {
        fetch_state_ahead(scene, spot);
        const Features seen = features_at(scene, spot, grey), usual = load_slot(scene, 0, spot);
        const floats variance = squared(at_least(to_floats(read_record(SPREAD)) * (1 / SPREAD_UNITS), 1));
        const Tolerance tolerance = {variance, 1 / (0.45f * 0.45f) / variance,
                                     variance * (grey ? 3.4f * 3.4f : 2.5f * 2.5f),
                                     gains[region_of(scene, spot)], grey ? 2.6f : 1.3f};
        const Match match = match_slots(scene, spot, seen, step, tolerance);
        const ints input = read_sheet(INPUT_FLAGS);
        const truth scored = has(input, VALID) & (read_record(0) != 0);
        floats novelty = scored ? match.novelty : (floats)0;
        if (tolerance.gain > 1.08f)
            novelty = is_clipped_as_predicted(seen, usual, input, tolerance.gain, grey) ?
                at_most(novelty, USUAL_NOVELTY) : novelty;
        write_words(scores + pixel_of(scene, spot), rounded(novelty * -NOVELTY_UNITS));
        write_sheet(SUPPORT, rounded(at_most(match.support * SHARE_UNITS, 65535)));

        const ints traits =
            describe(scene, spot, seen, usual, step, tolerance) | flag(match.distance < MERGING_DISTANCE, MERGES);
        write_sheet(TRAITS, scored ? traits | match.nearest | SCORED : (ints)0);
        const floats cover = to_floats(read_record(LAST_COVER) & (WAS_NOVEL - 1)) * (1.0f / 49);
        const floats evidence = within(novelty * step.sensitivity - step.threshold + step.hysteresis * cover, -3, 3);
        write_sheet(EVIDENCE, scored ? rounded(evidence * EVIDENCE_UNITS) : (ints)0);
    }
}
