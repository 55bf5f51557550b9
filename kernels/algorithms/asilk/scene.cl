// What all of ASILK's kernels share. clbgs/declarations/asilk.py describes the memory.

#define FOR_EACH_PART(c) UNROLLED for (int c = 0; c < 3; c++)
#define FOR_EACH_SLOT(slot) UNROLLED for (int slot = 0; slot < SLOTS; slot++)
#define PEDESTAL 4.0f  // keeps the ratios of dark pixels finite
#define BRIGHT 160.0f
#define LAZY_FRAMES 4  // what is quiet learns once in this many, and as much as in all of them

typedef struct { floats at[3]; } Shade;  // luma, blueness and redness, in levels

// LANES neighbours in a row of a canvas.
typedef struct {
    Canvas canvas;
    int x, y;
} Spot;

#define IS_INNER_ROW(y, area) ((y) >= 2 && (y) < (area).y - 2)

INLINE Spot beside(Spot spot, int right, int down) { return (Spot){spot.canvas, spot.x + right, spot.y + down}; }
INLINE ints words_at(Spot spot, int field) { return read_words(spot.canvas, field, spot.x, spot.y); }
INLINE floats value_at(Spot spot, int field, int units) { return to_floats(words_at(spot, field)) * (1.0f / units); }
INLINE floats level_at(Spot spot, int field) { return value_at(spot, field, LEVEL_UNITS); }
INLINE void put_words(Spot spot, int field, ints words) { write_words(spot.canvas, field, spot.x, spot.y, words); }
INLINE size_t pixel_of(Spot spot) { return (size_t)spot.y * spot.canvas.width + spot.x; }

// The next row will need much the same. A CPU cannot follow so many streams by itself.
#define fetch_below(spot, first, end) \
    if ((spot).x % 32 == 0) \
        UNROLLED for (int field = first; field < (end); field++) \
            fetch_early(field_at((spot).canvas, field, (spot).x + 16, (spot).y + 1))

// The same for every field, some rows down. Each tile asks for its share, so that the requests do not pile up.
INLINE void fetch_all_below(Spot spot, int rows) {
    const int share = FIELDS * LANES / 32, first = (uint)spot.x % 32 / LANES * share;
    UNROLLED for (int field = 0; field < share; field++)
        fetch_early(field_at(spot.canvas, first + field, spot.x & -32, spot.y + rows));
}

// The other lanes of `to` are kept, or cleared.
INLINE void copy_fields(Spot to, Spot from, truth copied, bool keeps) {
    const shorts taken = to_shorts(copied ? (ints)-1 : (ints)0);
    for (int field = 0; field < FIELDS; field++) {
        global short *target = field_at(to.canvas, field, to.x, to.y);
        const shorts kept = keeps ? load_lanes(short, target) & ~taken : (shorts)0;
        store_lanes(short, (load_lanes(short, field_at(from.canvas, field, from.x, from.y)) & taken) | kept, target);
    }
}

INLINE Shade shade_at(Spot spot, int field) {
    Shade shade;
    FOR_EACH_PART(c) shade.at[c] = level_at(spot, field + c);
    return shade;
}

INLINE void put_shade(Spot spot, int field, Shade shade) {
    FOR_EACH_PART(c) put_words(spot, field + c, rounded(within(shade.at[c], -511.0f, 511.0f) * LEVEL_UNITS));
}

INLINE floats squared_distance(Shade a, Shade b) {
    const floats luma = a.at[0] - b.at[0], blue = a.at[1] - b.at[1], red = a.at[2] - b.at[2];
    return luma * luma + 4.0f * (blue * blue + red * red);
}

INLINE floats distance_between(Shade a, Shade b) { return root(squared_distance(a, b)); }

#define LUMA_OF(blue, green, red) (0.25f * ((blue) + (red)) + 0.5f * (green))
#define SHADE_OF(blue, green, red) \
    {{LUMA_OF(blue, green, red), 0.5f * (blue) - 0.25f * ((green) + (red)), 0.5f * ((red) - (green))}}
// Channel c of blue, green and red.
#define PRIMARY(c, luma, blueness, redness)              \
    ((c) == 0 ? (luma) + 1.5f * (blueness) + 0.25f * (redness) \
              : (luma) - 0.5f * (blueness) + ((c) == 1 ? -0.75f : 1.25f) * (redness))

// A colour of the model in this frame's light.
INLINE Shade relit(Shade shade, global const float *light) {
    floats primary[3];
    FOR_EACH_PART(c)
        primary[c] = (PRIMARY(c, shade.at[0], shade.at[1], shade.at[2]) + PEDESTAL) * light[GAIN + c] - PEDESTAL;
    Shade lit = SHADE_OF(primary[0], primary[1], primary[2]);
    lit.at[1] *= light[COLOUR_KEPT], lit.at[2] *= light[COLOUR_KEPT];
    return lit;
}

// How much of the change of light a pixel takes: none if it is sky or a lamp, and up to twice near the source. It takes
// all as far as noise explains what it shows, and where that may be an object, unless it looks like the sky it was.
INLINE floats share_of_light(Shade old, Shade shown, floats noise, truth is_open, global const float *light) {
    const Shade lit = relit(old, light);
    const floats change = squared_distance(lit, old) + 0.01f;
    const floats to_old = squared_distance(shown, old), to_lit = squared_distance(shown, lit);
    const floats excess = 0.5f * (to_old - to_lit) / change - 0.5f, slack = noise / root(change);
    const truth is_ground = is_open & (to_lit < 0.03f * lit.at[0] * lit.at[0]);
    const truth is_sky = (old.at[0] > BRIGHT) & (to_old < 0.02f * old.at[0] * old.at[0]);
    const floats shift = least(at_least(excess - least(most(excess, -slack), slack), -1.0f), ONE_IF(is_ground));
    return 1.0f + light[COLOUR_KEPT] * shift * ONE_IF(is_ground | is_sky);
}

INLINE Shade partly_relit(Shade shade, floats share, global const float *light) {
    const Shade lit = relit(shade, light);
    FOR_EACH_PART(c) shade.at[c] += share * (lit.at[c] - shade.at[c]);
    return shade;
}

// A frame that carries the scene works on a copy, which learning then keeps. So does one that must leave no trace.
INLINE bool works_on_copy(global const float *pose, global const float *light, bool learns) {
    return pose[IS_CARRIED] != 0.0f || (light[IS_RELIT] != 0.0f && !learns);
}

#define CURRENT_SCENE(area) CANVAS(works_on_copy(pose, light, steps->learns) ? spare : scene, area, FIELDS)
#define CURRENT_PICTURE(area) CANVAS(pose[IS_WARPED] != 0.0f ? aligned : picture, area, PICTURE_FIELDS)

INLINE truth is_active(global const uchar *cells, Spot spot) {
    global const uchar *cell = cells + (size_t)(spot.y / CELL) * (spot.canvas.width / CELL) + spot.x / CELL;
    return (LANE_NUMBERS < (ints)CELL ? (ints)cell[0] : (ints)cell[LANES > CELL]) == ACTIVE;
}

// SILK's kernel, with heavier tails than a Gaussian's and a sigma of twice the pixel's spread.
INLINE floats likeness(floats squared_gap, floats spread) {
    const floats width = 32.0f * spread * spread, share = width / (width + squared_gap), square = share * share;
    return square * square;
}

INLINE floats trust_in(floats weight) { return at_most(12.0f * weight, 1.0f); }
#define TRUSTED 0.3f
#define LEAST_SPREAD 0.7f
INLINE floats spread_at(Spot spot) { return at_least(level_at(spot, SPREAD), LEAST_SPREAD); }

// How far a pixel is from what it usually shows. Restless ground is never passed over for its wide spread.
#define USUAL 2.5f
INLINE floats surprise_of(floats squared_to_slot, floats squared_to_background, floats spread) {
    return root(most(squared_to_slot, 0.25f * squared_to_background)) / within(spread, 1.0f, 5.0f);
}
