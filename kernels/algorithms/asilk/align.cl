// Brings the picture and the scene into one view and one light.

#define RIM 3.0f  // pixels at a picture's edge, often black, that move with the camera and not with the scene

INLINE Landing landing_of(Spot spot, global const float *motion) {
    return moved_lanes(spot.canvas, load_motion(motion), to_floats(spot.x + LANE_NUMBERS), spot.y);
}

INLINE ints to_words(floats value) { return rounded(within(value, -32767.0f, 32767.0f)); }

INLINE void warp_picture(Canvas picture, Spot target, global const float *motion, int2 working) {
    const Landing landing = landing_of(target, motion);
    const Taps across = taps_for(landing.right), down = taps_for(landing.down);
    const floats x = to_floats(landing.x - MARGIN) + landing.right, y = to_floats(landing.y - MARGIN) + landing.down;
    const truth in_view = (x >= RIM) & (x <= working.x - 1 - RIM) & (y >= RIM) & (y <= working.y - 1 - RIM);
    const ints columns = target.x + LANE_NUMBERS;
    ints words[VALID] = {0};
    truth valid = 0;
    FOR_EACH_RUN(run, landing.x, landing.y, in_view & (columns > 0) & (columns < picture.width - 1)) {
        const truth whole = surrounds(picture, VALID, run);
        UNROLLED for (int c = 0; c < ALPHA; c++)
            words[c] = whole ? to_words(interpolate(picture, c, run, across, down)) : words[c];
        words[ALPHA] = whole ? read_words(picture, ALPHA, run.x, run.y) : words[ALPHA];
        valid |= whole;
    }
    words[LUMA] = greater(words[LUMA], (ints)0);
    UNROLLED for (int c = 0; c < VALID; c++) put_words(target, c, words[c]);
    put_words(target, VALID, valid & 1);
}

// Mean colours are interpolated. The rest is taken from the nearest pixel, since neighbours' slots are unrelated.
INLINE void carry_scene(Canvas scene, Spot target, global const float *motion) {
    const Landing landing = landing_of(target, motion);
    fetch_all_below(target, 1);
    fetch_all_below((Spot){scene, (first_lane(landing.x) & -32) + target.x % 32, first_lane(landing.y)}, 3);
    const ints columns = landing.x + ((landing.right > 0.5f) & 1), rows = landing.y + ((landing.down > 0.5f) & 1);
    bool is_first = true;
    FOR_EACH_RUN(run, columns, rows, landing.inside) {
        copy_fields(target, (Spot){scene, run.x, run.y}, run.holds, !is_first);
        is_first = false;
    }
    if (is_first) copy_fields(target, target, in_every_lane(false), false);
    const Taps across = taps_for(landing.right), down = taps_for(landing.down);
    FOR_EACH_RUN(run, landing.x, landing.y, landing.inside) {
        const truth whole = surrounds(scene, SEEN, run);
        for (int field = 0; field < SLOT; field++)
            put_words(target, field,
                      whole ? to_words(interpolate(scene, field, run, across, down)) : words_at(target, field));
    }
}

INLINE void rewrite_scene(Canvas scene, Spot target, Spot picture, global const float *pose,
                          global const float *light) {
    if (pose[IS_CARRIED] != 0.0f) {
        carry_scene(scene, target, pose + CARRY);
    } else if (light[RESTARTS] != 0.0f || scene.values != target.canvas.values) {
        copy_fields(target, (Spot){scene, target.x, target.y}, in_every_lane(light[RESTARTS] == 0.0f), false);
    }
    if (light[IS_RELIT] == 0.0f) return;
    const floats old_luma = level_at(target, BACKGROUND);
    const floats own_share =
        share_of_light(shade_at(target, BACKGROUND), shade_at(picture, LUMA), level_at(target, UNREST),
                       words_at(target, BELIEF) <= SHARE_UNITS / 4, light);
    const floats share = words_at(picture, VALID) != 0 ? own_share : ALL(1.0f);
    for (int field = 0; field < WEIGHT; field += 3)
        put_shade(target, field, partly_relit(shade_at(target, field), share, light));
    const floats gain = (magnitude(level_at(target, BACKGROUND)) + PEDESTAL) / (magnitude(old_luma) + PEDESTAL);
    put_words(target, BLIND_LUMA,
              to_words(((level_at(target, BLIND_LUMA) + PEDESTAL) * gain - PEDESTAL) * LEVEL_UNITS));
}
