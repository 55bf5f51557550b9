// SILK's score of every pixel, and from that the cells that the judge must look at.

#define EVIDENCE_UNITS 4.0f  // a pixel has at most 31, so that a column of a cell fits a byte
#define ENOUGH_EVIDENCE 28   // in a cell
#define SOME_EVIDENCE 3      // in a quarter of it
#define PATIENCE 100         // frames for which an object that looks like the background keeps its cell active

INLINE void score_spot(Spot scene, Spot picture, Step step, bool is_suspended, global short *scores,
                       global uchar *evidence) {
    const truth scored = (words_at(picture, VALID) != 0) & (words_at(scene, SEEN) != 0) & in_every_lane(!is_suspended);
    ints score = 0, reason = 0;
    fetch_below(scene, BACKGROUND, RECENT);
    fetch_below(scene, SLOT, SLOT + 6);
    fetch_below(scene, WEIGHT, UNREST);
    fetch_below(scene, BELIEF, UNFOUNDED + 1);
    if (any_lane(scored)) {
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
    if (is_rewritten(pose, light))
        FOR_EACH_COLUMN(x, size.x)
            rewrite_scene(old_scene, (Spot){new_scene, x, y}, (Spot){new_picture, x, y}, pose, light);
    const bool is_suspended = light[IS_SUSPENDED] != 0.0f;
    FOR_EACH_COLUMN(x, size.x)
        score_spot((Spot){new_scene, x, y}, (Spot){new_picture, x, y}, step, is_suspended, scores, evidence);
}

enum { TOP_LEFT = 1, TOP_RIGHT = 2, BOTTOM_LEFT = 4, BOTTOM_RIGHT = 8 };
enum { LEFT = TOP_LEFT | BOTTOM_LEFT, RIGHT = TOP_RIGHT | BOTTOM_RIGHT };

// The quarters of a cell that hold some of its evidence, if it has enough.
INLINE int telling_quarters(global const uchar *evidence, int2 size, int x, int y) {
    if (x < 0 || x >= size.x || y < 0 || y >= size.y) return 0;
    global const uint *first = (global const uint *)evidence + 2 * ((size_t)y * CELL * size.x + x);
    int total = 0, quarters = 0;
    UNROLLED for (int quarter = 0; quarter < 4; quarter++) {
        uint columns = 0;
        UNROLLED for (int row = 0; row < CELL / 2; row++)
            columns += first[2 * (quarter / 2 * CELL / 2 + row) * size.x + quarter % 2];
        const int sum = ((columns & 0x00ff00ff) + (columns >> 8 & 0x00ff00ff)) * 0x00010001 >> 16;
        total += sum, quarters |= (sum >= SOME_EVIDENCE) << quarter;
    }
    return total >= ENOUGH_EVIDENCE ? quarters : 0;
}

// Those in a cell, or touching it from above or below. Only left and right tell them apart.
INLINE int quarters_in_column(global const uchar *evidence, int2 size, int x, int y) {
    return (telling_quarters(evidence, size, x, y - 1) & (BOTTOM_LEFT | BOTTOM_RIGHT)) |
           telling_quarters(evidence, size, x, y) |
           (telling_quarters(evidence, size, x, y + 1) & (TOP_LEFT | TOP_RIGHT));
}

// A cell is active if evidence lies in it or beside it. So no false patch can last, whatever the judge's weights.
KERNEL(choose_cells) {
    const int y = get_global_id(1), first = get_global_id(0), end = LANES == 1 ? lesser(first + 1, size.x) : size.x;
    int before = quarters_in_column(evidence, size, first - 1, y), here = quarters_in_column(evidence, size, first, y);
    for (int x = first; x < end && y < size.y; x++) {
        const int after = quarters_in_column(evidence, size, x + 1, y);
        global uchar *cell = cells + (size_t)y * size.x + x;
        *cell = (before & RIGHT) | here | (after & LEFT) ? ACTIVE : *cell == ACTIVE ? STALE : QUIET;
        before = here, here = after;
    }
}
