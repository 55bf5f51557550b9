// From the working picture back to the frame: the mask, the background and the scores.
//
// At a reduced scale there is also a backdrop: the background at full size, in the frame's own view. It sharpens
// outlines while the camera is at rest.

#define BACKDROP(c) backdrop[place(tile, 0, c, DEPTH_OF_backdrop)]
#define BACKDROP_LEAD 24  // tiles
#define LIGHTEST_SHADOW 0.9f
#define BACKDROP_NOISE 3.0f
#define DOUBTFUL_ODDS 6.0f

typedef struct {
    Canvas scene, picture;
    Motion back;
    bool is_warped;
} View;

#define VIEW(scene_canvas, picture_canvas) \
    {scene_canvas, picture_canvas, load_motion(pose + RETURN), pose[IS_WARPED] != 0.0f}

// Where a tile's pixels lie on the canvas.
INLINE Landing landing_of(View view, Tile tile) {
    if (!view.is_warped && LANES % SCALE == 0) {  // every tile lies alike, so its gathers are shuffles
        const ints across = 2 * LANE_NUMBERS + 1 + SCALE;
        const int down = 2 * tile.y + 1 + SCALE;
        return (Landing){tile.x / SCALE + MARGIN - 1 + across / (2 * SCALE), (ints)(MARGIN - 1 + down / (2 * SCALE)),
                         to_floats(across % (2 * SCALE)) * (0.5f / SCALE),
                         ALL(down % (2 * SCALE) * (0.5f / SCALE)), 0, true};
    }
    const floats x = (to_floats(tile.x + LANE_NUMBERS) + 0.5f) * (1.0f / SCALE) + (MARGIN - 0.5f);
    const float y = (tile.y + 0.5f) * (1.0f / SCALE) + (MARGIN - 0.5f);
    return view.is_warped ? moved_lanes(view.scene, view.back, x, y) : landing_at(view.scene, x, ALL(y));
}

// The four working pixels round each lane: top left, top right, bottom left, bottom right.
typedef struct { floats at[4]; } Corners;

// On an even landing, lane n lies (n + `lead`) / SCALE columns from the first.
#define GATHER(result, table, row_length, columns, rows, lead)                                                  \
    if (landing.is_even) {                                                                                      \
        const long first = first_lane(rows) * (long)(row_length) + first_lane(columns);                         \
        UNROLLED for (int n = 0; n < LANES; n++) LANE(float, result, n) = (table)[first + (n + (lead)) / SCALE]; \
    } else {                                                                                                    \
        UNROLLED for (int n = 0; n < LANES; n++)                                                                \
            LANE(float, result, n) = (table)[LANE(int, rows, n) * (long)(row_length) + LANE(int, columns, n)];  \
    }
#define GATHER_CORNER(result, table, width, i) \
    GATHER(result, (table) + (i) / 2 * (width) + (i) % 2, width, landing.x, landing.y, SCALE / 2)

INLINE Corners odds_round(global const float *odds, int width, Landing landing) {
    Corners corners;
    UNROLLED for (int i = 0; i < 4; i++) GATHER_CORNER(corners.at[i], odds, width, i);
    return corners;
}

INLINE floats blend(Corners corners, Landing landing) {
    const floats top = corners.at[0] + landing.right * (corners.at[1] - corners.at[0]);
    const floats bottom = corners.at[2] + landing.right * (corners.at[3] - corners.at[2]);
    return top + landing.down * (bottom - top);
}

INLINE floats nearest_field(Canvas canvas, int field, Landing landing) {
    ints x = landing.x + ((landing.right > 0.5f) & 1), y = landing.y + ((landing.down > 0.5f) & 1);
    floats words;
    GATHER(words, field_at(canvas, field, 0, 0), canvas.row_length, x, y, 0);
    return words;
}

INLINE Colour background_at(Canvas scene, Landing landing) {
    floats parts[3];
    FOR_EACH_PART(c)
        parts[c] = c && CHANNELS < 3 ? ALL(0.0f)
                                     : nearest_field(scene, BACKGROUND + c, landing) * (1.0f / LEVEL_UNITS);
    Colour colour;
    FOR_EACH_CHANNEL(c) colour.at[c] = CHANNELS < 3 ? parts[0] : PRIMARY(c, parts[0], parts[1], parts[2]);
    if (HAS_ALPHA) colour.at[CHANNELS - 1] = nearest_field(scene, OPACITY, landing) * (1.0f / LEVEL_UNITS);
    return colour;
}

INLINE bool touches_active_cell(View view, Tile tile, global const uchar *cells) {
    const int across = view.scene.width / CELL;
    if (!view.is_warped) {
        global const uchar *row = cells + (size_t)((tile.y / SCALE + MARGIN) / CELL) * across + MARGIN / CELL;
        return row[tile.x / SCALE / CELL] == ACTIVE || row[(tile.x + tile.pixels - 1) / SCALE / CELL] == ACTIVE;
    }
    const Landing landing = landing_of(view, tile);
    ints x = (landing.x + ((landing.right > 0.5f) & 1)) / CELL, y = (landing.y + ((landing.down > 0.5f) & 1)) / CELL;
    floats states;
    GATHER(states, cells, across, x, y, 0);
    return any_lane(states == ACTIVE);
}

#if SCALE > 1
INLINE Colour backdrop_at(global const shorts *backdrop, Tile tile) {
    Colour colour;
    FOR_EACH_CHANNEL(c) colour.at[c] = to_floats(BACKDROP(c)) * (1.0f / LEVEL_UNITS);
    return colour;
}

INLINE Colour relit_colour(Colour colour, Pixels pixels, truth open, global const float *light) {
    const Shade old = shade_of(colour.at);
    const floats share = share_of_light(old, shade_of(pixels.colour.at), ALL(BACKDROP_NOISE), open, light);
    const Shade lit = partly_relit(old, pixels.judged ? share : ONE_IF(pixels.watched), light);
    UNROLLED for (int c = 0; c < CHANNELS - HAS_ALPHA; c++) colour.at[c] = PRIMARY(c, lit.at[0], lit.at[1], lit.at[2]);
    return colour;
}

// Along an outline, leans towards foreground where the pixel differs from the backdrop half as much as the object.
INLINE floats sharpened(Corners covers, View view, Landing landing, Colour colour, Colour backdrop,
                        global const short *contrasts) {
    floats contrast = 0.0f;
    UNROLLED for (int i = 0; i < 4; i++) {
        floats corner;
        GATHER_CORNER(corner, contrasts, view.scene.width, i);
        contrast = most(contrast, corner * ONE_IF(covers.at[i] > 0.0f) * (1.0f / LEVEL_UNITS));
    }
    const floats noise = at_least(nearest_field(view.scene, DEVIATION, landing) * (1.0f / LEVEL_UNITS), 1.0f);
    const floats gap = distance_between(shade_of(colour.at), shade_of(backdrop.at));
    const floats trust = within(contrast / (4.0f * noise) - 0.5f, 0.0f, 1.0f);
    return blend(covers, landing) + 0.47f * trust * (2.0f * at_most(gap / (contrast + 2.0f * noise), 1.0f) - 1.0f);
}

// The result lies between the two, so it fits.
INLINE void pull_backdrop(global shorts *backdrop, Tile tile, Colour old, Colour shown, floats rate) {
    fetch_early(&BACKDROP(0) + BACKDROP_LEAD * CHANNELS);
    FOR_EACH_CHANNEL(c) {
        const floats level = old.at[c] + rate * (within(shown.at[c], 0.0f, 255.0f) - old.at[c]);
        BACKDROP(c) = to_shorts(rounded(level * LEVEL_UNITS));
    }
}

INLINE float usual_rate(Step step) { return lesser(0.02f * LAZY_FRAMES * step.pace, 1.0f); }

// Follows the light at once, and the frame in one row of LAZY_FRAMES. `refills` when it knows nothing of this view.
INLINE void refresh_backdrop(global shorts *backdrop, Tile tile, View view, Pixels pixels, truth open, Step step,
                             global const float *light, bool is_due, bool refills) {
    Colour colour = backdrop_at(backdrop, tile);
    const Landing landing = landing_of(view, tile);
    floats rate = refills ? 1.0f : 0.0f;
    if (refills || light[IS_RELIT] != 0.0f) {
        colour = refills ? background_at(view.scene, landing) : relit_colour(colour, pixels, open, light);
        FOR_EACH_CHANNEL(c) colour.at[c] = within(colour.at[c], -511.0f, 511.0f);
    }
    if (is_due && !refills) {
        const floats averaged = nearest_field(view.scene, AVERAGED, landing) * (1.0f / AGE_UNITS);
        rate = within(LAZY_FRAMES / (averaged + 1.0f), usual_rate(step), 1.0f);
    }
    pull_backdrop(backdrop, tile, colour, pixels.colour, ONE_IF(open) * rate);
}
#endif

// The judge's word for it, or a dimmed copy of the background that the judge does not rule out.
INLINE truth is_shadow(View view, Landing landing, global const float *odds, global const short *dimmed, Step step) {
    const size_t area = (size_t)view.scene.width * view.scene.height;
    const floats pedestal = PEDESTAL * LEVEL_UNITS;
    const floats ratio = (nearest_field(view.picture, LUMA, landing) + pedestal) /
                         (nearest_field(view.scene, BACKGROUND, landing) + pedestal);
    const Canvas copies = {(global short *)dimmed, view.scene.width, view.scene.height, 1};
    const floats least_odds = ODDS_OFFSET - DOUBTFUL_ODDS * nearest_field(copies, 0, landing);
    return (blend(odds_round(odds + area, view.scene.width, landing), landing) > least_odds) &
           (ratio >= step.darkest_shadow) & (ratio < LIGHTEST_SHADOW);
}

// A CPU's shortcut for a still view. If the tile starts a quiet cell, does that cell's part of the row.
INLINE bool passes_quiet_cell(Video video, View view, Tile tile, Step step, global const uchar *cells,
                              global shorts *backdrop, bool is_due) {
    const int side = CELL * SCALE;
    if (LANES == 1 || side % LANES || (uint)tile.x % side || tile.x + side > video.width) return false;
    if (touches_active_cell(view, made_whole(tile), cells)) return false;
#if SCALE > 1
    if (is_due) {
        const Spot spot = {view.scene, (uint)tile.x / SCALE + MARGIN, (uint)tile.y / SCALE + MARGIN};
        if (any_lane((value_at(spot, AVERAGED, AGE_UNITS) + 1.0f) * usual_rate(step) < LAZY_FRAMES)) return false;
        for (int x = tile.x; x < tile.x + side; x += LANES) {
            const Tile part = whole_tile(video, x, tile.y);
            const Pixels pixels = load_pixels(video, 0, part);
            pull_backdrop(backdrop, part, backdrop_at(backdrop, part), pixels.colour,
                          ONE_IF(pixels.judged) * usual_rate(step));
        }
    }
#endif
    for (int part = 0; part < side; part += LANES) clear_mask(video, 0, whole_tile(video, tile.x + part, tile.y));
    return true;
}

INLINE void write_row(Video video, View view, Step step, global const float *pose, global const float *light,
                      global const uchar *cells, global const float *odds, global const short *contrasts,
                      global const short *dimmed, global shorts *backdrop) {
    const bool is_steady = pose[HAS_MOVED] == 0.0f;
    const bool keeps_backdrop = SCALE > 1 && is_steady && step.learns && light[IS_SUSPENDED] == 0.0f;
    const bool refills = pose[HAD_MOVED] != 0.0f || light[RESTARTS] != 0.0f || step.is_first;
    const bool is_due = get_global_id(1) % LAZY_FRAMES == light[PHASE];
    const bool changes_all = keeps_backdrop && (refills || light[IS_RELIT] != 0.0f);
    const bool refreshes = changes_all || (keeps_backdrop && is_due);
    const bool is_plain = !SAMPLE_IS_FLOAT && !video.known && video.output && !changes_all && !view.is_warped;
    Video visited = video;
    if (keeps_backdrop && refills) visited.roi = 0;
    FOR_EACH_WATCHED_TILE(tile, visited, clear_mask(video, 0, tile)) {
        if (is_plain && passes_quiet_cell(video, view, tile, step, cells, backdrop, refreshes)) {
            tile.x += CELL * SCALE - LANES;
            continue;
        }
        ints labels = 0;
        truth open = in_every_lane(true);
        if (touches_active_cell(view, tile, cells)) {
            const Landing landing = landing_of(view, tile);
            floats cover;
            Corners corners;
            if (SCALE == 1 && !view.is_warped) {
                const size_t pixel = (size_t)(tile.y + MARGIN) * view.scene.width + tile.x + MARGIN;
                cover = ONE_IF(load_lanes(float, odds + pixel) > ODDS_OFFSET - step.bias);
            } else {
                corners = odds_round(odds, view.scene.width, landing);
                UNROLLED for (int i = 0; i < 4; i++)
                    corners.at[i] = within(0.5f + 0.4f * (corners.at[i] + step.bias - ODDS_OFFSET), 0.0f, 1.0f);
                cover = blend(corners, landing);
            }
            open = cover == 0.0f;
#if SCALE > 1
            if (is_steady && !refills && any_lane((cover > 0.03f) & (cover < 0.97f))) {
                const Pixels pixels = load_pixels(video, 0, tile);
                Colour usual = backdrop_at(backdrop, tile);
                if (light[IS_RELIT] != 0.0f) usual = relit_colour(usual, pixels, open, light);
                cover = sharpened(corners, view, landing, pixels.colour, usual, contrasts);
            }
#endif
            labels = cover > 0.5f ? (ints)FOREGROUND : labels;
            if (step.shadow_label >= 0)
                labels = is_shadow(view, landing, odds, dimmed, step) ? (ints)step.shadow_label : labels;
        }
        if (video.output) store_mask(video, 0, tile, load_pixels(video, 0, tile), labels);
#if SCALE > 1
        if (refreshes) {
            const Pixels pixels = load_pixels(video, 0, tile);
            refresh_backdrop(backdrop, tile, view, pixels, open & pixels.judged, step, light, is_due, refills);
        }
#endif
    }
}

KERNEL(write_mask) {
    const Video video = VIDEO;
    const int2 area = (int2)(width, height);
    const View view = VIEW(CURRENT_SCENE(area), CURRENT_PICTURE(area));
    if (LANES == 1 || view.is_warped || video.roi || video.known) {
        write_row(video, view, *steps, pose, light, cells, odds, contrasts, dimmed, backdrop);
    } else {  // compiled again, without the tests of these
        const View still = {view.scene, view.picture};
        write_row(unmasked(video), still, *steps, pose, light, cells, odds, contrasts, dimmed, backdrop);
    }
}

KERNEL(draw_background) {
    const Video video = VIDEO;
    const int2 area = (int2)(width, height);
    pose += POSE_VALUES;  // that of the last frame that was learned
    const View view = VIEW(CANVAS(scene, area, FIELDS), CANVAS(0, area, 0));
    FOR_EACH_TILE(tile, video) {
#if SCALE > 1
        if (pose[HAS_MOVED] == 0.0f) {
            store_colour(video, tile, backdrop_at(backdrop, tile));
            continue;
        }
#endif
        store_colour(video, tile, background_at(view.scene, landing_of(view, tile)));
    }
}

KERNEL(draw_scores) {
    const Grid grid = GRID;
    const int2 area = (int2)(width, height);
    const View view = VIEW(CANVAS(scores, area, 1), CANVAS(0, area, 0));
    FOR_EACH_TILE(tile, grid)
        image[tile.index] = nearest_field(view.scene, 0, landing_of(view, tile)) * (1.0f / SCORE_UNITS);
}

// Marks the cells of the frame in which an object's pixels have lately changed.
KERNEL(mark_motion) {
    const int2 area = (int2)(width, height);
    const Canvas canvas = CURRENT_SCENE(area), now = CURRENT_PICTURE(area);
    const int row = get_global_id(1), first = get_global_id(0), end = LANES == 1 ? lesser(first + 1, size.x) : size.x;
    for (int column = first; column < end && row < size.y; column++) {
        const float2 middle = ((float2)(column, row) + 0.5f) * CELL + MARGIN - centre_of(canvas);
        const float2 corner = moved_point(load_motion(pose + RETURN), middle) + centre_of(canvas) - CELL;
        const int left = (int)greater(0.0f, lesser(width - 2.0f * CELL, corner.x));
        const int top = (int)greater(0.0f, lesser(height - 2.0f * CELL, corner.y));
        floats covered = 0.0f, changed = 0.0f;
        const bool is_quiet = cells[(top / CELL + 1) * (width / CELL) + left / CELL + 1] != ACTIVE;
        for (int y = top; y < top + 2 * CELL && !is_quiet; y++)
            for (int x = left; x < left + 2 * CELL; x += LANES) {
                const Spot spot = {canvas, x, y};
                const truth is_object = load_lanes(float, odds + pixel_of(spot)) > ODDS_OFFSET - steps->bias;
                if (!any_lane(is_object)) continue;
                const Shade shade = shade_at((Spot){now, x, y}, LUMA);
                const floats least_change =
                    most(2.5f * spread_at(spot), 0.15f * distance_between(shade, shade_at(spot, BACKGROUND)));
                covered += ONE_IF(is_object);
                changed += ONE_IF(is_object & (distance_between(shade, shade_at(spot, RECENT)) > least_change));
            }
        motion[row * size.x + column] = sum_of_lanes(changed) > 0.1f * sum_of_lanes(covered);
    }
}
