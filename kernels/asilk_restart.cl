// Decides when the model no longer describes the view.

#define FEWEST_EDGES 64
#define STILL_DOUBT 5  // a still mask adds this much doubt in a frame, and a moving one adds 1
#define SETTLING_FRAMES 100
#define OLDEST (1 << 20)

// The share of the model's edges away from the mask that the frame has too, in SHARE_UNITS. Its usual value is
// the view's steadiness, which is low for water, leaves and a shaking camera.
INLINE int kept_share(global const int *tallies, int otherwise) {
    return tallies[OPEN_EDGES] < FEWEST_EDGES ? otherwise : (int)(SHARE_UNITS * tallies[KEPT_OPEN_EDGES] / tallies[OPEN_EDGES]);
}

// An object, however large, leaves the edges around it where they were. A camera that has moved does not.
INLINE bool is_view_lost(global const int *tallies, int steadiness) {
    const float area = tallies[MASK_AREA], whole = tallies[VALID_AREA];
    if (whole < FEWEST_EDGES) return false;
    const bool all_gone = tallies[EDGES] >= FEWEST_EDGES && tallies[KEPT_EDGES] < 0.1f * tallies[EDGES];
    const bool open_gone = 10 * kept_share(tallies, steadiness) < 6 * steadiness;
    return area > 0.95f * whole || (area > 0.5f * whole && all_gone) || (area > 0.002f * whole && open_gone);
}

// Whether the background has gained or lost its colour, as when a camera switches to infrared.
INLINE bool is_in_wrong_mode(global const int *tallies, bool grey) {
    const int samples = tallies[SAMPLES], coloured = tallies[COLOURED_SAMPLES];
    return samples >= FEWEST_SAMPLES && (grey ? 2 * coloured > samples : 500 * coloured < samples);
}

INLINE void track_steadiness(global int *status, global const int *tallies, bool lost, bool still) {
    const bool settling = status[FRAMES_SEEN] < SETTLING_FRAMES;
    const int frames = status[FRAMES_SEEN] < 2 ? 1 : settling ? 8 : 64;
    if (!lost || (settling && !still)) status[STEADINESS] += (kept_share(tallies, status[STEADINESS]) - status[STEADINESS]) / frames;
    status[FRAMES_SEEN] += settling;
}

INLINE void review_model(Step step, global int *status, global int *tallies) {
    const bool lost = is_view_lost(tallies, status[STEADINESS]), still = tallies[MOVING_AREA] < 0.1f * tallies[MASK_AREA];
    const bool wrong_mode = is_in_wrong_mode(tallies, status[IS_GREY]);
    const int doubt = status[DOUBT] + (wrong_mode || (lost && still) ? STILL_DOUBT : lost ? 1 : -STILL_DOUBT);
    const bool upset = tallies[OUT_OF_RANGE] || (lost && tallies[DISCORD]) || doubt >= step.patience;
    track_steadiness(status, tallies, lost, still);
    if (status[AGE] == 0 || (step.patience && upset)) {
        tallies[RESTARTS] = 1;
        if (status[AGE] == 0) status[STEADINESS] = (int)SHARE_UNITS / 2;
        status[AGE] = step.first_age;
        status[DOUBT] = 0;
        status[IS_GREY] = 10 * tallies[COLOURED_SAMPLES] < tallies[SAMPLES] || COLOURS == 1;
        // A view that has turned restless for good must not restart for ever.
        if (doubt >= step.patience) status[STEADINESS] -= status[STEADINESS] / 4;
    } else {
        status[AGE] = status[AGE] < OLDEST - 1 ? status[AGE] + 1 : OLDEST / 2;
        status[DOUBT] = greater(0, lesser(doubt, step.patience));
    }
}
