// What holds for a whole frame, from a fixed number of samples: the light, and whether the view is lost.

#define SAMPLES_ACROSS 24
#define SAMPLES (SAMPLES_ACROSS * SAMPLES_ACROSS * 3 / 4)
#define BINS 64
#define LEAST_CHANGE 0.015f  // of gain
#define JUMP 0.15f
#define MOST_BRIGHTENING 4.0f  // past this, what was learned in the dark is mostly noise
#define LOST_FRAMES 3
#define BLANK_FRAMES 30
#define KNOCKED_FRAMES 4  // before the new view begins to settle into the background

enum { UNUSABLE, COVERED_GROUND, OPEN_GROUND };

typedef struct {
    int kind;
    float old_luma, new_luma, old_colour, new_colour, deviation;
    int is_calm;     // no further from the last picture than usual
    float ratio[3];  // 0 where either side is clipped
} Sample;

// The crew's local memory. A member only ever reads the samples and values that it wrote.
typedef struct {
    local const Sample *samples;
    local float *values, *tally;
    local int *bins;
} Desk;

#define MOST_SUMS 8
#define NO_VALUE 2.0f
#define FOR_OWN_SAMPLES(sample, least_kind)                                                                     \
    for (local const Sample *sample = desk.samples + MEMBER; sample < desk.samples + SAMPLES; sample += MEMBERS) \
        if (sample->kind >= (least_kind))
#define VALUE_OF(sample) desk.values[(sample) - desk.samples]

INLINE float absolute(float x) { return greater(x, -x); }
INLINE float level_of(Canvas canvas, int field, int x, int y) {
    return *field_at(canvas, field, x, y) * (1.0f / LEVEL_UNITS);
}

INLINE void take_sample(local Sample *sample, int index, Canvas scene, Canvas picture, int2 working, Motion sighting) {
    const int column = index % SAMPLES_ACROSS, row = index / SAMPLES_ACROSS, rows = SAMPLES / SAMPLES_ACROSS;
    const int x = MARGIN + (4 * column + row % 4) * working.x / (4 * SAMPLES_ACROSS);
    const int y = MARGIN + (4 * row + column % 4) * working.y / (4 * rows);
    const float2 landed = moved_point(sighting, (float2)(x, y) - centre_of(scene)) + centre_of(scene) + 0.5f;
    const int u = (int)greater(0.0f, lesser(picture.width - 1.0f, landed.x));
    const int v = (int)greater(0.0f, lesser(picture.height - 1.0f, landed.y));
    const bool is_usable = *field_at(picture, VALID, u, v) && *field_at(scene, SEEN, x, y);
    sample->kind =
        !is_usable ? UNUSABLE : *field_at(scene, BELIEF, x, y) > SHARE_UNITS / 4 ? COVERED_GROUND : OPEN_GROUND;
    float old[3], now[3];
    FOR_EACH_PART(c) old[c] = level_of(scene, BACKGROUND + c, x, y), now[c] = level_of(picture, LUMA + c, u, v);
    sample->old_luma = old[0], sample->new_luma = now[0], sample->deviation = level_of(scene, DEVIATION, x, y);
    float stir = 0.0f;
    FOR_EACH_PART(c) {
        const float step = now[c] - level_of(scene, PREVIOUS + c, x, y);
        stir += (c ? 4.0f : 1.0f) * step * step;
    }
    sample->is_calm = sqrt(stir) < 1.5f * level_of(scene, UNREST, x, y) + 1.0f;
    sample->old_colour = absolute(old[1]) + absolute(old[2]), sample->new_colour = absolute(now[1]) + absolute(now[2]);
    FOR_EACH_PART(c) {
        const float before = PRIMARY(c, old[0], old[1], old[2]), after = PRIMARY(c, now[0], now[1], now[2]);
        const float ratio = (greater(after, 0.0f) + PEDESTAL) / (greater(before, 0.0f) + PEDESTAL);
        sample->ratio[c] = greater(before, after) > 250.0f ? 0.0f : ratio;
    }
}

// The median of the values within -1..1, to a 2,000th, from a coarse histogram and a fine one. 0 if there are none.
INLINE float median_of(Desk desk) {
    float low = -1.0f, width = 2.0f / BINS;
    int count = 0, rank = 0;
    ROLLED for (int round = 0; round < 2; round++, width /= BINS) {  // or Intel's compiler spills
        FOR_EACH_SHARE(bin, BINS) desk.bins[bin] = 0;
        meet();
        FOR_EACH_SHARE(i, SAMPLES) {
            const float bin = (desk.values[i] - low) / width;
            if (bin >= 0.0f && bin < BINS) count_one(desk.bins + (int)bin);
        }
        meet();
        if (round == 0) {
            for (int bin = 0; bin < BINS; bin++) count += desk.bins[bin];
            rank = count / 2;
        }
        int bins_below = 0, values_below = 0;
        for (int bin = 0, so_far = 0; bin < BINS - 1; bin++) {
            so_far += desk.bins[bin];
            if (so_far <= rank) bins_below++, values_below = so_far;
        }
        low += bins_below * width, rank -= values_below;
        meet();
    }
    return count ? low : 0.0f;
}

INLINE float to_unit_range(float ratio) { return (ratio - 1.0f) / (ratio + 1.0f); }
INLINE float to_ratio(float unit) { return (1.0f + unit) / (1.0f - unit); }

INLINE float median_gain(Desk desk, int c) {
    FOR_OWN_SAMPLES(sample, UNUSABLE) {
        const float ratio = sample->ratio[c];
        VALUE_OF(sample) = sample->kind == OPEN_GROUND && ratio > 0.0f ? to_unit_range(ratio) : NO_VALUE;
    }
    return to_ratio(median_of(desk));
}

// A jump is the light's if much of the picture makes it, or most of it moves that way, and little stays as it was.
// Otherwise it is an object's.
INLINE bool is_jump_of_light(Desk desk, float gain) {
    enum { COUNTED, JUMPED, FOLLOWED, STAYED, SUMS };
    float sums[SUMS] = {0};
    FOR_OWN_SAMPLES(sample, OPEN_GROUND) {
        if (sample->ratio[1] == 0.0f) continue;
        sums[COUNTED]++, sums[JUMPED] += absolute(sample->ratio[1] / gain - 1.0f) < 0.2f;
        sums[FOLLOWED] += gain > 1.0f ? sample->ratio[1] > 1.1f : sample->ratio[1] < 0.9f;
        sums[STAYED] += absolute(sample->ratio[1] - 1.0f) < 0.04f && sample->old_luma > 30.0f;
    }
    ADD_UP(desk.tally, sums);
    const float count = sums[COUNTED];
    return (sums[JUMPED] > 0.4f * count || sums[FOLLOWED] > 0.8f * count) && sums[STAYED] < 0.15f * count;
}

// Whether the picture keeps its structure in far more light or far less, whatever the judge believes of it. Levels are
// squashed first, or a lamp would outweigh all the rest.
INLINE bool is_switched(Desk desk, float count, float old_mean, float new_mean) {
    old_mean += PEDESTAL, new_mean += PEDESTAL;
    const bool is_far = greater(old_mean, new_mean) >= MOST_BRIGHTENING * lesser(old_mean, new_mean);
    enum { OLD, NEW, OLD_SQUARED, NEW_SQUARED, BOTH, SUMS };
    float sums[SUMS] = {0};
    if (is_far) FOR_OWN_SAMPLES(sample, COVERED_GROUND) {
        const float old = 0.5f - old_mean / (absolute(sample->old_luma) + old_mean);
        const float now = 0.5f - new_mean / (sample->new_luma + new_mean);
        sums[OLD] += old, sums[NEW] += now;
        sums[OLD_SQUARED] += old * old, sums[NEW_SQUARED] += now * now, sums[BOTH] += old * now;
    }
    ADD_UP(desk.tally, sums);
    const float shared = count * sums[BOTH] - sums[OLD] * sums[NEW] - 1e-4f * count * count;
    const float old_spread = count * sums[OLD_SQUARED] - sums[OLD] * sums[OLD];
    return shared > 0.0f && shared * shared > 0.16f * old_spread * (count * sums[NEW_SQUARED] - sums[NEW] * sums[NEW]);
}

INLINE void survey(Desk desk, Step step, global float *pose, global float *light, global int *restarts) {
    enum { COUNTED, CALM, OLD, NEW, UNCOVERED, OLD_COLOUR, NEW_COLOUR, SUMS };
    float sums[SUMS] = {0};
    FOR_OWN_SAMPLES(sample, COVERED_GROUND) {
        sums[COUNTED]++, sums[CALM] += sample->is_calm, sums[OLD] += sample->old_luma, sums[NEW] += sample->new_luma;
        if (sample->kind != OPEN_GROUND) continue;
        sums[UNCOVERED]++, sums[OLD_COLOUR] += sample->old_colour, sums[NEW_COLOUR] += sample->new_colour;
    }
    ADD_UP(desk.tally, sums);
    const float count = sums[COUNTED], open = sums[UNCOVERED], calm = sums[CALM], share = 1.0f / greater(count, 1.0f);
    const float old_mean = sums[OLD] * share, new_mean = sums[NEW] * share;
    float moments[3] = {0};
    FOR_OWN_SAMPLES(sample, COVERED_GROUND) {
        const float old = sample->old_luma - old_mean, now = sample->new_luma - new_mean;
        moments[0] += old * old, moments[1] += now * now, moments[2] += old * now;
    }
    ADD_UP(desk.tally, moments);
    const bool has_switched = is_switched(desk, count, old_mean, new_mean);
    const float old_contrast = sqrt(moments[0] * share), new_contrast = sqrt(moments[1] * share);
    const bool is_alike = moments[2] * share > 0.8f * old_contrast * new_contrast + 0.01f;
    const bool is_blank = new_contrast < 0.1f * old_contrast && old_contrast > 4.0f && open > 0.5f * count;
    const bool is_lost = !is_alike && ((pose[IS_LOST] != 0.0f && calm < 0.7f * count) || is_blank);
    const float doubt = is_lost ? light[DOUBT] + 1 : 0;
    const bool is_knocked = pose[KNOCKED_FOR] >= KNOCKED_FRAMES;

    float gains[3], change = 0.0f;
    FOR_EACH_PART(c) gains[c] = median_gain(desk, c), change = greater(change, absolute(gains[c] - 1.0f));
    const bool turns_grey = sums[OLD_COLOUR] > open && sums[NEW_COLOUR] < 0.1f * sums[OLD_COLOUR];
    const bool may_jump = is_jump_of_light(desk, gains[1]);
    // A small region of interest has few samples, whose median wavers.
    const float least_change = LEAST_CHANGE * sqrt(greater(1.0f, 0.75f * SAMPLES * share));
    const bool has_changed = turns_grey || (change > least_change && (change < JUMP || may_jump));
    const bool is_new_light = has_changed && !is_lost && open > greater(0.1f * count, 8.0f);
    const float brightening =
        greater(0.0f, (1.0f + 0.97f * light[BRIGHTENING]) * (is_new_light ? gains[1] : 1.0f) - 1.0f);
    // Light that goes on rising after a jump may fall on what is taken for an object, which the gain leaves out.
    const float rise = (1.0f + light[BRIGHTENING]) * (new_mean + PEDESTAL);
    const bool goes_on = light[BRIGHTENING] > 1.0f && rise > MOST_BRIGHTENING * (old_mean + PEDESTAL);
    const bool is_dazzled = has_switched || goes_on || 1.0f + brightening > MOST_BRIGHTENING;

    // A frozen model never restarts, so it goes on telling what differs.
    const bool starts_afresh =
        step.learns && (is_knocked || is_dazzled || doubt >= (is_blank ? BLANK_FRAMES : LOST_FRAMES));
    const bool is_suspended = is_lost && step.learns && !starts_afresh, is_relit = is_new_light && !starts_afresh;
    FOR_EACH_PART(c) gains[c] = is_relit ? gains[c] : 1.0f;
    const float gain = LUMA_OF(gains[0], gains[1], gains[2]);
    FOR_OWN_SAMPLES(sample, UNUSABLE) {
        const float gap = absolute(sample->new_luma + PEDESTAL - (sample->old_luma + PEDESTAL) * gain);
        VALUE_OF(sample) = sample->kind == OPEN_GROUND ? gap / (gap + 2.0f * sample->deviation + 1.0f) : NO_VALUE;
    }
    const float tumult = median_of(desk);
    if (MEMBER) return;

    FOR_EACH_PART(c) light[GAIN + c] = gains[c];
    light[TUMULT] = tumult;
    light[COLOUR_KEPT] = !(is_relit && turns_grey), light[IS_RELIT] = is_relit;
    light[MEAN] = (old_mean + PEDESTAL) * gain - PEDESTAL, light[CONTRAST] = old_contrast * gain + 4.0f;
    light[RESTARTS] = starts_afresh, light[IS_SUSPENDED] = is_suspended;

    if (step.learns) {
        light[DOUBT] = starts_afresh ? 0 : doubt, light[BRIGHTENING] = starts_afresh ? 0 : brightening;
        light[PHASE] = light[PHASE] < LAZY_FRAMES - 1 ? light[PHASE] + 1 : 0;
    }
    if (restarts[FRAMES_SINCE] && restarts[FRAMES_SINCE] < INT_MAX) restarts[FRAMES_SINCE]++;
    if (!starts_afresh) return;
    restarts[FRAMES_SINCE] = 1, restarts[CAUSE] = is_dazzled ? 2 : is_knocked;
    ROLLED for (int i = 0; i < 2 * POSE_VALUES; i++) pose[i] = 0.0f;
}

KERNEL(survey_light) {
    local Sample all[SAMPLES];
    local float values[SAMPLES], tally[MOST_SUMS * TALLY_ROW];
    local int bins[BINS];
    const int2 area = (int2)(width, height);
    const Canvas old = CANVAS(scene, area, FIELDS), now = CANVAS(picture, area, PICTURE_FIELDS);
    FOR_EACH_SHARE(index, SAMPLES)
        take_sample(all + index, index, old, now, (int2)(span_x, span_y), load_motion(pose + SIGHTING));
    survey((Desk){all, values, tally, bins}, *steps, pose, light, restarts);
}
