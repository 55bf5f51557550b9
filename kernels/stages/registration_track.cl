// Finds where patches of a scene lie in the new picture. clbgs/stages/registration.py describes the memory.
// Each patch has a crew.

#define SEARCH 24           // pixels each way; twice that for a moving camera, if the patch is not found
#define LEAST_LIKENESS 0.6f
#define FINE_SEARCH 8       // rows beyond this are tried in steps of two
#define SPARSE (PATCH / 2)
#define LEAST_TEXTURE 2.0f  // standard deviation, in levels
#define FOR_EACH_SPOT(x, y) \
    for (int spot = MEMBER * LANES, x, y; x = (uint)spot % PATCH, y = (uint)spot / PATCH, y < PATCH; \
         spot += MEMBERS * LANES)

// What is summed over a patch: four terms, their products, and the pixels out of view.
enum { OLD, NEW, ACROSS, DOWN, TERMS, HIDDEN = TERMS + TERMS * (TERMS + 1) / 2, MOMENTS };
#define PRODUCT(i, j) (TERMS + (j) * ((j) + 1) / 2 + (i))  // for i <= j

typedef struct {
    Canvas scene, picture;
    int x, y;             // of its top left pixel
    local float *sparse;  // room for every other pixel of every other row
} Patch;

typedef struct {
    float2 shift;
    float likeness;    // correlation; -1 if the patch is not all in view
    float xx, xy, yy;  // which directions its slopes pin down; the greater eigenvalue is 1
} Match;

enum { UNFIT, UNDER_OBJECT, OPEN };

// A patch is fit if all of it is known, and it has something to follow.
INLINE int fitness_of(Patch patch, local float *tally) {
    const float first = *field_at(patch.scene, SCENE_BACKGROUND, patch.x, patch.y);
    floats sum = 0.0f, squares = 0.0f;
    truth unknown = 0, covered = 0;
    FOR_EACH_SPOT(x, y) {
        const floats level = read_field(patch.scene, SCENE_BACKGROUND, patch.x + x, patch.y + y) - first;
        sum += level, squares += level * level;
        unknown |= read_words(patch.scene, SCENE_SEEN, patch.x + x, patch.y + y) == 0;
        covered |= read_words(patch.scene, SCENE_COVER, patch.x + x, patch.y + y) > COVERED;
    }
    float totals[] = {sum_of_lanes(sum), sum_of_lanes(squares), any_lane(unknown), any_lane(covered)};
    ADD_UP(tally, totals);
    const float mean = totals[0] / (PATCH * PATCH), least = LEAST_TEXTURE * LEVEL_UNITS;
    if (totals[2] > 0.0f || totals[1] / (PATCH * PATCH) - mean * mean <= least * least) return UNFIT;
    return totals[3] > 0.0f ? UNDER_OBJECT : OPEN;
}

// Lucas and Kanade's step for a shift, blind to gain and offset. `likeness` is that before the step.
INLINE Match improve(Patch patch, int field, float2 shift, local float *tally) {
    Match match = {shift, -1.0f, 0.0f, 0.0f, 0.0f};
    const Canvas scene = patch.scene, picture = patch.picture;
    const float2 wanted = (float2)(patch.x, patch.y) + shift;
    const bool is_inside =
        wanted.x >= 1 && wanted.y >= 1 && wanted.x < picture.width - PATCH - 1 && wanted.y < picture.height - PATCH - 1;
    const float2 corner = is_inside ? wanted : (float2)(patch.x, patch.y);
    const int left = (int)corner.x, top = (int)corner.y;
    const float right = corner.x - left, down = corner.y - top;
    const float old_base = *field_at(scene, field, patch.x, patch.y);
    const float new_base = *field_at(picture, PICTURE_LEVEL, left, top);
    floats sums[HIDDEN] = {0};
    truth hidden = 0;
    FOR_EACH_SPOT(x, y) {
        const int u = patch.x + x, v = patch.y + y;
        const floats a = read_field(picture, PICTURE_LEVEL, left + x, top + y);
        const floats b = read_field(picture, PICTURE_LEVEL, left + x + 1, top + y);
        const floats c = read_field(picture, PICTURE_LEVEL, left + x, top + y + 1);
        const floats d = read_field(picture, PICTURE_LEVEL, left + x + 1, top + y + 1);
        const floats upper = a + right * (b - a), lower = c + right * (d - c);
        const floats terms[TERMS] = {read_field(scene, field, u, v) - old_base,
                                     upper + down * (lower - upper) - new_base,
                                     0.5f * (read_field(scene, field, u + 1, v) - read_field(scene, field, u - 1, v)),
                                     0.5f * (read_field(scene, field, u, v + 1) - read_field(scene, field, u, v - 1))};
        UNROLLED for (int i = 0; i < TERMS; i++) {
            sums[i] += terms[i];
            UNROLLED for (int j = 0; j < TERMS; j++) if (j >= i) sums[PRODUCT(i, j)] += terms[i] * terms[j];
        }
        hidden |= (read_words(picture, PICTURE_VALID, left + x, top + y) &
                   read_words(picture, PICTURE_VALID, left + x + 1, top + y + 1)) == 0;
    }
    float totals[MOMENTS];
    UNROLLED for (int i = 0; i < HIDDEN; i++) totals[i] = sum_of_lanes(sums[i]);
    totals[HIDDEN] = any_lane(hidden);
    ADD_UP(tally, totals);
    if (!is_inside || totals[HIDDEN] > 0.0f) return match;
#define COVARIANCE(i, j) (totals[PRODUCT(i, j)] - totals[i] * totals[j] / (PATCH * PATCH))
    const float old_energy = COVARIANCE(OLD, OLD) + LEVEL_UNITS * LEVEL_UNITS;
    const float new_energy = COVARIANCE(NEW, NEW) + LEVEL_UNITS * LEVEL_UNITS;
    const float gain = sqrt(old_energy / new_energy);
    const float2 pull = gain * (float2)(COVARIANCE(NEW, ACROSS), COVARIANCE(NEW, DOWN)) -
                        (float2)(COVARIANCE(OLD, ACROSS), COVARIANCE(OLD, DOWN));
    const float xx = COVARIANCE(ACROSS, ACROSS), xy = COVARIANCE(ACROSS, DOWN), yy = COVARIANCE(DOWN, DOWN);
    const float greatest = 0.5f * (xx + yy + sqrt((xx - yy) * (xx - yy) + 4.0f * xy * xy)) + LEVEL_UNITS;
    match.xx = xx / greatest, match.xy = xy / greatest, match.yy = yy / greatest;
    const float damped_xx = match.xx + 0.02f, damped_yy = match.yy + 0.02f;
    const float2 step = (float2)(damped_yy * pull.x - match.xy * pull.y, damped_xx * pull.y - match.xy * pull.x) /
                        ((damped_xx * damped_yy - match.xy * match.xy) * greatest);
    match.shift -= (float2)(greater(-1.0f, lesser(step.x, 1.0f)), greater(-1.0f, lesser(step.y, 1.0f)));
    match.likeness = COVARIANCE(OLD, NEW) * gain / old_energy;
    return match;
}

INLINE float squared_length(float2 way) { return way.x * way.x + way.y * way.y; }

// The whole shift within `reach` of `guess` at which every other pixel of the patch differs least, offset apart.
INLINE float2 search(Patch patch, int field, float2 guess, int reach, local float *tally) {
    const Canvas picture = patch.picture;
    const int left = patch.x + (int)(greater(-1e4f, lesser(guess.x, 1e4f)) + 16384.5f) - 16384;
    const int top = patch.y + (int)(greater(-1e4f, lesser(guess.y, 1e4f)) + 16384.5f) - 16384;
    const int first_column = greater(left - reach, 1), end_column = lesser(left + reach, picture.width - PATCH - 1);
    const int first_row = greater(top - reach, 1), end_row = lesser(top + reach, picture.height - PATCH - 1);
    FOR_EACH_SHARE(i, SPARSE * SPARSE)
        patch.sparse[i] = *field_at(patch.scene, field, patch.x + 2 * (i % SPARSE), patch.y + 2 * (i / SPARSE));
    meet();
    floats least_cost = INFINITY;
    ints best = reach * 2 * reach + reach;  // places are counted from the top left of the search
    for (int row = first_row; row < end_row; row += row < top - FINE_SEARCH || row >= top + FINE_SEARCH ? 2 : 1)
        for (int column = first_column + MEMBER * LANES; column < end_column; column += MEMBERS * LANES) {
            floats sum = 0.0f, squares = 0.0f;
            for (int y = 0; y < SPARSE; y++) {
                floats line = -0.0f, line_squares = -0.0f;  // which a compiler need not add
                global const short *levels = field_at(picture, PICTURE_LEVEL, column, row + 2 * y);
                UNROLLED for (int x = 0; x < SPARSE; x++) {
                    const floats gap = to_floats(load_lanes(short, levels + 2 * x)) - patch.sparse[y * SPARSE + x];
                    line += gap, line_squares += gap * gap;
                }
                sum += line, squares += line_squares;
            }
            const ints columns = column + LANE_NUMBERS;
            // Of equal places, as along an edge, the nearest wins.
            const floats remoteness = to_floats((columns - left) * (columns - left) + (row - top) * (row - top));
            const floats cost = (squares - sum * sum * (4.0f / (PATCH * PATCH)) + 16.0f * LEVEL_UNITS * LEVEL_UNITS) *
                                (1.0f + 0.001f * remoteness);
            const truth better = (columns < end_column) & (cost < least_cost);
            least_cost = better ? cost : least_cost;
            best = better ? (row - top + reach) * 2 * reach + columns - left + reach : best;
        }
    int winner = 0;
    for (int lane = 1; lane < LANES; lane++)
        winner = LANE(float, least_cost, lane) < LANE(float, least_cost, winner) ? lane : winner;
    const int place = cheapest(tally, LANE(float, least_cost, winner), LANE(int, best, winner));
    const int2 found = (int2)(left + place % (2 * reach), top + place / (2 * reach)) - reach;
    return first_column < end_column ? (float2)(found.x - patch.x, found.y - patch.y) : guess;
}

// First against the background where the last frame left it, which is all that a fixed camera needs. Failing that,
// from the last picture, and then against the background again so that errors do not add up.
INLINE Match follow(Patch patch, int recent, float2 guess, float2 lead, local float *tally) {
    Match found = {guess};
    float2 start = guess;
    int reach = SEARCH;
    for (int attempt = 0; attempt < 3; attempt++) {
        if (attempt == 1) start = search(patch, recent, guess + lead, reach, tally);
        Match match = {start};
        for (int step = 0; step < 4; step++) {
            const float2 before = match.shift;
            match = improve(patch, attempt == 1 ? recent : SCENE_BACKGROUND, before, tally);
            if (squared_length(match.shift - before) < 0.01f) break;
        }
        const float travelled = squared_length(match.shift - start);
        if (attempt == 0 && match.likeness > (travelled < 0.09f ? 0.75f : 0.95f) && travelled < 2.25f) return match;
        if (attempt == 1) found = match, start = match.shift;
        if (attempt == 1 && reach == SEARCH && match.likeness < LEAST_LIKENESS && squared_length(lead) > 0.0f)
            reach *= 2, attempt--;  // a jerk
        if (attempt == 2 && travelled < 1.0f && match.likeness > found.likeness - 0.1f) {
            match.likeness = greater(match.likeness, found.likeness);
            found = match;
        }
    }
    return found;
}

KERNEL(track_patches) {
    local float tally[MOMENTS * TALLY_ROW], sparse[SPARSE * SPARSE];
    const int2 area = (int2)(width, height);
    const int row = get_group_id(1), column = get_group_id(0);
    const Patch patch = {CANVAS(scene, area, SCENE_FIELDS), CANVAS(picture, area, PICTURE_FIELDS),
                         left + (2 * column + 1) * (span_x - PATCH) / (2 * size.x),
                         top + (2 * row + 1) * (span_y - PATCH) / (2 * size.y), sparse};
    const float2 middle = (float2)(patch.x, patch.y) + 0.5f * (PATCH - 1) - centre_of(patch.scene);
    global const float *kept = pose + POSE_VALUES;
    const float2 guess = moved_point(load_motion(kept + MOTION), middle) - middle;
    Match match = {guess, NO_LANDMARK, 0.0f, 0.0f, 0.0f};
    // A moving camera may have caused the object, so the background is looked for there too.
    const int fitness = fitness_of(patch, tally);
    if (fitness == OPEN || (fitness == UNDER_OBJECT && kept[UNREST_LEFT] + kept[OFFSET] > 0.0f)) {
        const float2 lead = 0.5f * (moved_point(load_motion(kept + TRAVEL), middle) - middle);
        const int recent = fitness == OPEN && steps->follows ? SCENE_PREVIOUS : SCENE_BACKGROUND;
        match = follow(patch, recent, guess, lead, tally);
        if (fitness != OPEN && match.likeness < 0.85f) match.likeness = NO_LANDMARK;
    }
    if (MEMBER) return;
    global float *track = tracks + (row * size.x + column) * TRACK_VALUES;
    track[FROM_X] = middle.x, track[FROM_Y] = middle.y;
    track[TO_X] = middle.x + match.shift.x, track[TO_Y] = middle.y + match.shift.y;
    track[LIKENESS] = match.likeness, track[PIN_XX] = match.xx, track[PIN_XY] = match.xy, track[PIN_YY] = match.yy;
}
