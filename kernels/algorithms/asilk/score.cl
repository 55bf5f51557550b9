// SILK's score of every pixel, and from that the cells that the judge must look at.

#define EVIDENCE_UNITS 4.0f  // a pixel has at most 31, so that a column of a cell fits a byte
#define ENOUGH_EVIDENCE 28   // in a cell
#define PATIENCE 100         // frames for which an object that looks like the background keeps its cell active

INLINE void score_spot(Spot scene, Spot picture, Step step, bool is_suspended, global short *scores,
                       global uchar *evidence) {
    const truth scored = (words_at(picture, VALID) != 0) & (words_at(scene, SEEN) != 0) & in_every_lane(!is_suspended);
    ints score = 0, reason = 0;
    if (any_lane(scored)) {
        fetch_below(scene, BACKGROUND, RECENT);
        fetch_below(scene, SLOT, SLOT + 6);
        fetch_below(scene, WEIGHT, UNREST);
        fetch_below(scene, BELIEF, UNFOUNDED + 1);
        const Shade shade = shade_at(picture, LUMA);
        const floats to_background = squared_distance(shade, shade_at(scene, BACKGROUND)), spread = spread_at(scene);
        floats nearest = to_background;
        FOR_EACH_SLOT(slot) {
            const truth trusted = trust_in(value_at(scene, WEIGHT + slot, SHARE_UNITS)) > TRUSTED;
            if (any_lane(trusted))
                nearest = trusted ? least(nearest, squared_distance(shade, shade_at(scene, SLOT + 3 * slot))) : nearest;
        }
        const floats excess = at_least(surprise_of(nearest, to_background, spread) * step.keenness - USUAL, 0.0f);
        const truth believed = (words_at(scene, BELIEF) > SHARE_UNITS / 2) & (words_at(scene, UNFOUNDED) < PATIENCE);
        reason = scored ? rounded(at_most((excess + 0.5f * ONE_IF(believed)) * EVIDENCE_UNITS, 31.0f)) : reason;
        score = scored ? -rounded(at_most(nearest / (4.0f * spread * spread), 127.0f) * SCORE_UNITS) : score;
    }
    store_lanes(short, to_shorts(score), scores + pixel_of(scene));
    store_lanes(uchar, to_uchars(reason), evidence + pixel_of(scene));
}

KERNEL(score_pixels) {
    const int y = get_global_id(1);
    const Canvas old_scene = CANVAS(scene, size, FIELDS), raw_picture = CANVAS(picture, size, PICTURE_FIELDS);
    const Canvas new_scene = CURRENT_SCENE(size), new_picture = CURRENT_PICTURE(size);
    const Step step = *steps;
    if (!IS_INNER_ROW(y, size)) return;
    if (pose[IS_WARPED] != 0.0f)
        FOR_EACH_COLUMN(x, size.x)
            warp_picture(raw_picture, (Spot){new_picture, x, y}, pose + MOTION, (int2)(span_x, span_y));
    if (pose[IS_CARRIED] != 0.0f || light[IS_RELIT] != 0.0f || light[RESTARTS] != 0.0f)
        FOR_EACH_COLUMN(x, size.x)
            rewrite_scene(old_scene, (Spot){new_scene, x, y}, (Spot){new_picture, x, y}, pose, light);
    const bool is_suspended = light[IS_SUSPENDED] != 0.0f;
    FOR_EACH_COLUMN(x, size.x)
        score_spot((Spot){new_scene, x, y}, (Spot){new_picture, x, y}, step, is_suspended, scores, evidence);
}

INLINE bool has_evidence(global const uchar *evidence, int2 size, int x, int y) {
    if (x < 0 || x >= size.x || y < 0 || y >= size.y) return false;
    global const ulong *first = (global const ulong *)evidence + (size_t)y * CELL * size.x + x;
    ulong columns = 0;
    UNROLLED for (int row = 0; row < CELL; row++) columns += first[row * size.x];
    const ulong pairs = (columns & 0x00ff00ff00ff00ffUL) + (columns >> 8 & 0x00ff00ff00ff00ffUL);
    return pairs * 0x0001000100010001UL >> 48 >= ENOUGH_EVIDENCE;
}

INLINE int evidence_in_column(global const uchar *evidence, int2 size, int x, int y) {
    return has_evidence(evidence, size, x, y - 1) || has_evidence(evidence, size, x, y) ||
           has_evidence(evidence, size, x, y + 1);
}

// A cell is active if it or a neighbour has evidence. So no false patch can last, whatever the judge's weights.
// A cell in the margin needs evidence of its own: the judge was trained with nothing beyond the picture's edge.
KERNEL(choose_cells) {
    const int y = get_global_id(1), first = get_global_id(0), end = LANES == 1 ? lesser(first + 1, size.x) : size.x;
    int columns = evidence_in_column(evidence, size, first - 1, y) << 1 | evidence_in_column(evidence, size, first, y);
    for (int x = first; x < end && y < size.y; x++) {
        columns = (columns << 1 | evidence_in_column(evidence, size, x + 1, y)) & 7;
        global uchar *cell = cells + (size_t)y * size.x + x;
        const int left = x * CELL - MARGIN, top = y * CELL - MARGIN;
        const bool is_inside = left >= 0 && left < span_x && top >= 0 && top < span_y;
        *cell = columns && (is_inside || has_evidence(evidence, size, x, y)) ? ACTIVE : *cell == ACTIVE ? STALE : QUIET;
    }
}
