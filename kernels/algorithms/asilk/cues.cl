// What the judge is told of each pixel of an active cell. Most cues are in units of the pixel's own noise or of the
// picture's contrast, which is why dusk, fog and thermal video need no setting.

// Linear near 0 and flat far from it, so that faint and strong differences both stay readable.
INLINE floats squashed(floats value) { return value / (1.0f + 0.3f * magnitude(value)); }

// The steeper of the colour's steps to the right and down, where that neighbour is known.
INLINE floats edge_at(Spot spot, int field, int known) {
    const Spot right = beside(spot, 1, 0), below = beside(spot, 0, 1);
    const Shade shade = shade_at(spot, field);
    return root(most(squared_distance(shade, shade_at(right, field)) * ONE_IF(words_at(right, known) != 0),
                     squared_distance(shade, shade_at(below, field)) * ONE_IF(words_at(below, known) != 0)));
}

// How far a luma lies outside those of the background within 3x3, which a small shift could have brought here.
INLINE floats beyond_neighbours(Spot scene, floats luma) {
    ints low = words_at(scene, BACKGROUND), high = low;
    UNROLLED for (int i = 0; i < 9; i++) {
        const ints level = words_at(beside(scene, i % 3 - 1, i / 3 - 1), BACKGROUND);
        low = lesser(low, level), high = greater(high, level);
    }
    return luma - least(most(luma, to_floats(low) * (1.0f / LEVEL_UNITS)), to_floats(high) * (1.0f / LEVEL_UNITS));
}

// The cosine between the slopes of the picture and of the background, or 0 where either is lost in noise. A shadow
// or a change of light leaves it near 1.
INLINE floats texture_agreement(Spot scene, Spot picture, floats spread) {
    floats product = 0.0f, new_energy = 0.0f, old_energy = 0.0f;
    UNROLLED for (int i = 0; i < 4; i++) {
        const int right = i == 3 ? 0 : 1, down = i == 3 ? 1 : i - 1;
        const Spot ahead = beside(picture, right, down), behind = beside(picture, -right, -down);
        const floats now = (level_at(ahead, LUMA) - level_at(behind, LUMA)) *
                           ONE_IF((words_at(ahead, VALID) & words_at(behind, VALID)) != 0);
        const floats old = level_at(beside(scene, right, down), BACKGROUND) -
                           level_at(beside(scene, -right, -down), BACKGROUND);
        product += now * old, new_energy += now * now, old_energy += old * old;
    }
    return product / (root(new_energy * old_energy) + 2.0f * spread * spread);
}

// An object's outline is an edge in the picture, and a ghost's is one in the background. New light on a wall has both.
typedef struct {
    floats presence;   // near 1 where one side of the pixel differs from the background, and the other does not
    floats ownership;  // as much, if the edge is the picture's; its negative if it is the background's
} Outline;

// `faint` is a squared distance.
INLINE Outline outline_at(Spot scene, Spot picture, int right, int down, floats faint) {
    Shade now[2], old[2];
    truth known = in_every_lane(true);
    UNROLLED for (int side = 0; side < 2; side++) {
        const int x = side ? right : -right, y = side ? down : -down;
        now[side] = shade_at(beside(picture, x, y), LUMA), old[side] = shade_at(beside(scene, x, y), BACKGROUND);
        known &= (words_at(beside(picture, x, y), VALID) != 0) & (words_at(beside(scene, x, y), SEEN) != 0);
    }
    const floats one = squared_distance(now[0], old[0]), other = squared_distance(now[1], old[1]);
    const floats new_edge = squared_distance(now[0], now[1]), old_edge = squared_distance(old[0], old[1]);
    const floats step = (one - other) / (one + other + faint), square = step * step;
    const floats presence = square * square * ONE_IF(known);
    return (Outline){presence, presence * (new_edge - old_edge) / (new_edge + old_edge + faint)};
}

// Cues lie in pairs, so an even one waits for the next. None that a picture can give is beyond 8 either way.
INLINE void put_cue(global int *cues, int number, floats value, ints *even_cue) {
    const ints word = rounded(value * VALUE_UNITS);
    if (number % 2 == 0) *even_cue = word;
    else store_lanes(int, (*even_cue & 0xffff) | word << 16, cues + number / 2 * BLOCK);
}

INLINE void write_cues(Spot scene, Spot picture, Step step, global const float *pose, global const float *light,
                       global int *cues, global short *contrasts) {
    fetch_below(scene, 0, FIELDS);
    const truth valid = words_at(picture, VALID) != 0, scored = valid & (words_at(scene, SEEN) != 0);
    const Shade shade = shade_at(picture, LUMA), background = shade_at(scene, BACKGROUND);
    const floats luma = shade.at[0], usual = scored ? background.at[0] : luma, spread = spread_at(scene);
    floats score = 0.0f;
    FOR_EACH_SLOT(slot) {
        const floats gap = squared_distance(shade, shade_at(scene, SLOT + 3 * slot)) * (step.keenness * step.keenness);
        score += trust_in(value_at(scene, WEIGHT + slot, SHARE_UNITS)) * likeness(gap, spread);
    }
    const float by_contrast = 1.0f / light[CONTRAST], by_scale = 1.0f / (2.0f + light[CONTRAST] / 6.0f);
    const float keenly = step.keenness * by_scale;
    const floats by_noise = 0.4f * step.keenness / spread;
    const floats ratio = (luma + 2 * PEDESTAL) / (magnitude(usual) + 2 * PEDESTAL);
    const floats dimming = within(ratio, 0.4f, 1.5f), deviation = level_at(scene, DEVIATION);
    const floats contrast = scored ? at_most(distance_between(shade, background), 511.0f) : ALL(0.0f);
    store_lanes(short, to_shorts(rounded(contrast * LEVEL_UNITS)), contrasts + pixel_of(scene));
    ints even_cue;
#define CUE(number, known, value) put_cue(cues, number, (known) ? (value) : ALL(0.0f), &even_cue)
    CUE(0, valid, squashed((luma - light[MEAN]) * by_contrast));
    CUE(1, valid, squashed((usual - light[MEAN]) * by_contrast));
    CUE(2, scored, squashed((luma - usual) * keenly));
    CUE(3, scored, squashed((shade.at[1] - dimming * background.at[1]) * (3.0f * keenly)));
    CUE(4, scored, squashed((shade.at[2] - dimming * background.at[2]) * (3.0f * keenly)));
    CUE(5, scored, 4.0f * (ratio - 1.0f) / (ratio + 1.0f));
    CUE(6, scored, squashed(contrast * by_noise));
    CUE(7, scored, 2.0f - 2.0f * root(root(at_most(score, 1.0f))));
    CUE(8, scored, 2.0f * texture_agreement(scene, picture, spread));
    CUE(9, scored, squashed((luma - level_at(scene, PREVIOUS)) * by_noise));
    CUE(10, scored, squashed(distance_between(shade, shade_at(scene, RECENT)) * by_noise));
    CUE(11, scored, squashed(spread * (2.0f * by_scale)));
    CUE(12, scored, squashed(level_at(scene, UNREST) * (2.0f * by_scale)));
    CUE(13, scored, value_at(scene, BELIEF, SHARE_UNITS));
    CUE(14, scored, value_at(scene, HABIT, SHARE_UNITS));
    CUE(15, valid, 20.0f / (value_at(scene, SEEN, AGE_UNITS) + 10.0f));
    CUE(16, scored, squashed(beyond_neighbours(scene, luma) * by_noise));
    CUE(17, scored, squashed((luma - usual) * (0.5f * step.keenness) / (deviation + 0.5f)));
    CUE(18, scored, squashed(edge_at(picture, LUMA, VALID) * by_scale));
    CUE(19, scored, squashed(edge_at(scene, BACKGROUND, SEEN) * by_scale));
    CUE(20, valid, ONE_IF(most(luma, usual) > 245.0f) - 0.5f);
    CUE(21, valid, ALL(3.0f * light[TUMULT]));
    CUE(22, valid, ALL(pose[UNREST_LEFT] > 0.0f ? 1.0f : 0.0f) - (step.learns ? 0.0f : 1.0f));
    CUE(23, valid, ALL(0.5f * lesser(step.fineness, 3.0f)));
    const floats blind = level_at(scene, BLIND_LUMA), blind_deviation = level_at(scene, BLIND_DEVIATION);
    const floats by_blind_noise = 0.5f * step.keenness / (blind_deviation + 0.5f);
    CUE(24, scored, squashed((level_at(scene, RECENT) - usual) * (2.0f * by_blind_noise)));
    CUE(25, scored, squashed((luma - blind) * by_blind_noise));
    CUE(26, scored, squashed((blind - usual) * (2.0f * by_blind_noise)));
    CUE(27, scored, squashed(blind_deviation * (2.0f * by_scale)));
    // An encoder's blocks have edges too, faint beside the picture's own, where there may be no other noise.
    const floats faint = 8.0f * spread * spread + 2.0f / (by_scale * by_scale);
    const Outline across = outline_at(scene, picture, 1, 0, faint), down = outline_at(scene, picture, 0, 1, faint);
    CUE(28, scored, 4.0f * across.ownership);
    CUE(29, scored, 4.0f * down.ownership);
    CUE(30, scored, 2.0f * (across.presence + down.presence));
    CUE(31, scored, squashed(distance_between(shade, shade_at(scene, PREVIOUS)) * by_noise));
}

// Whether the pixel is the background in less light: of its colour, and in a 2x2 block that is dimmed alike.
INLINE truth is_dimmed_copy(Spot scene, Spot picture) {
    const Shade shade = shade_at(picture, LUMA), background = shade_at(scene, BACKGROUND);
    const floats ratio = (shade.at[0] + 1.0f) / (magnitude(background.at[0]) + 1.0f);
    const floats tolerance = 1.5f * spread_at(scene) + 0.02f * shade.at[0];
    truth fits[9], has_block = 0;
    UNROLLED for (int i = 0; i < 9; i++) {
        const floats usual = level_at(beside(scene, i % 3 - 1, i / 3 - 1), BACKGROUND);
        fits[i] = magnitude(level_at(beside(picture, i % 3 - 1, i / 3 - 1), LUMA) - ratio * usual) < tolerance;
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        const int corner = i / 2 * 3 + i % 2;
        has_block |= fits[corner] & fits[corner + 1] & fits[corner + 3] & fits[corner + 4];
    }
    const floats blue = shade.at[1] - ratio * background.at[1], red = shade.at[2] - ratio * background.at[2];
    return has_block & (blue * blue + red * red < tolerance * tolerance);
}

KERNEL(gather_cues) {
    const int y = get_global_id(1);
    const Canvas old = CURRENT_SCENE(size), now = CURRENT_PICTURE(size);
    const Step step = *steps;
    if (!IS_INNER_ROW(y, size)) return;
    FOR_EACH_COLUMN(x, size.x) {
        const Spot spot = {old, x, y};
        if (!any_lane(is_active(cells, spot))) continue;
        const Spot seen = {now, x, y};
        global int *pairs = (global int *)cues + (pixel_of(spot) - x % BLOCK) * (CUES / 2) + x % BLOCK;
        write_cues(spot, seen, step, pose, light, pairs, contrasts);
        if (step.shadow_label >= 0)
            store_lanes(short, to_shorts(is_dimmed_copy(spot, seen) & 1), dimmed + pixel_of(spot));
    }
}
