// What holds for a whole frame, from a fixed number of samples: the light, and whether the view is lost.

#define SAMPLES_ACROSS 24
#define SAMPLES (SAMPLES_ACROSS * SAMPLES_ACROSS * 3 / 4)
#define ROLLED _Pragma("unroll 1")  // or Intel's compiler spills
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

#define FOR_EACH_SAMPLE(sample, least_kind) \
    for (local const Sample *sample = all; sample < all + SAMPLES; sample++) if (sample->kind >= (least_kind))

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

// The median of values within -1..1, to a 2,000th, from a coarse histogram and a fine one. 0 if there are none.
INLINE float median_of(local const float *values, int count, local int *bins) {
    float low = -1.0f, width = 2.0f / BINS;
    int rank = count / 2;
    ROLLED for (int round = 0; round < 2; round++, width /= BINS) {
        ROLLED for (int bin = 0; bin < BINS; bin++) bins[bin] = 0;
        for (int i = 0; i < count; i++) {
            const float bin = (values[i] - low) / width;
            if (bin >= 0.0f && bin < BINS) bins[(int)bin]++;
        }
        int bin = 0;
        while (bin < BINS - 1 && rank >= bins[bin]) rank -= bins[bin++];
        low += bin * width;
    }
    return count ? low : 0.0f;
}

INLINE float to_unit_range(float ratio) { return (ratio - 1.0f) / (ratio + 1.0f); }
INLINE float to_ratio(float unit) { return (1.0f + unit) / (1.0f - unit); }

INLINE float median_gain(local const Sample *all, int c, local float *values, local int *bins) {
    int count = 0;
    FOR_EACH_SAMPLE(sample, OPEN_GROUND) if (sample->ratio[c] > 0.0f) values[count++] = to_unit_range(sample->ratio[c]);
    return to_ratio(median_of(values, count, bins));
}

// A jump is the light's if much of the picture makes it, or most of it moves that way, and little stays as it was.
// Otherwise it is an object's.
INLINE bool is_jump_of_light(local const Sample *all, float gain) {
    int count = 0, jumped = 0, followed = 0, stayed = 0;
    FOR_EACH_SAMPLE(sample, OPEN_GROUND) {
        if (sample->ratio[1] == 0.0f) continue;
        count++, jumped += absolute(sample->ratio[1] / gain - 1.0f) < 0.2f;
        followed += gain > 1.0f ? sample->ratio[1] > 1.1f : sample->ratio[1] < 0.9f;
        stayed += absolute(sample->ratio[1] - 1.0f) < 0.04f && sample->old_luma > 30.0f;
    }
    return (jumped > 0.4f * count || followed > 0.8f * count) && stayed < 0.15f * count;
}

// Whether the picture keeps its structure in far more light or far less, whatever the judge believes of it. Levels are
// squashed first, or a lamp would outweigh all the rest.
INLINE bool is_switched(local const Sample *all, float old_mean, float new_mean) {
    old_mean += PEDESTAL, new_mean += PEDESTAL;
    if (greater(old_mean, new_mean) < MOST_BRIGHTENING * lesser(old_mean, new_mean)) return false;
    float count = 0, old_sum = 0, new_sum = 0, old_squares = 0, new_squares = 0, products = 0;
    FOR_EACH_SAMPLE(sample, COVERED_GROUND) {
        const float old = 0.5f - old_mean / (absolute(sample->old_luma) + old_mean);
        const float now = 0.5f - new_mean / (sample->new_luma + new_mean);
        count++, old_sum += old, new_sum += now;
        old_squares += old * old, new_squares += now * now, products += old * now;
    }
    const float shared = count * products - old_sum * new_sum - 1e-4f * count * count;
    const float apart = (count * old_squares - old_sum * old_sum) * (count * new_squares - new_sum * new_sum);
    return shared > 0.0f && shared * shared > 0.16f * apart;
}

INLINE void survey(local const Sample *all, Step step, global float *pose, global float *light, global int *restarts,
                   local float *values, local int *bins) {
    float count = 0, open = 0, old_sum = 0, new_sum = 0, old_squares = 0, new_squares = 0, products = 0;
    float old_colour = 0, new_colour = 0, calm = 0;
    float old_base = 0, new_base = 0;  // sums about these keep their precision in a plain picture
    FOR_EACH_SAMPLE(sample, COVERED_GROUND) {
        if (count == 0) old_base = sample->old_luma, new_base = sample->new_luma;
        const float old = sample->old_luma - old_base, now = sample->new_luma - new_base;
        count++, calm += sample->is_calm, old_sum += old, new_sum += now;
        old_squares += old * old, new_squares += now * now, products += old * now;
        if (sample->kind == OPEN_GROUND) open++, old_colour += sample->old_colour, new_colour += sample->new_colour;
    }
    const float share = 1.0f / greater(count, 1.0f), old_mean = old_sum * share, new_mean = new_sum * share;
    const bool has_switched = is_switched(all, old_base + old_mean, new_base + new_mean);
    const float old_contrast = sqrt(greater(0.0f, old_squares * share - old_mean * old_mean));
    const float new_contrast = sqrt(greater(0.0f, new_squares * share - new_mean * new_mean));
    const bool is_alike = products * share - old_mean * new_mean > 0.8f * old_contrast * new_contrast + 0.01f;
    const bool is_blank = new_contrast < 0.1f * old_contrast && old_contrast > 4.0f && open > 0.5f * count;
    const bool is_lost = !is_alike && ((pose[IS_LOST] != 0.0f && calm < 0.7f * count) || is_blank);
    const float doubt = is_lost ? light[DOUBT] + 1 : 0;
    const bool is_knocked = pose[KNOCKED_FOR] >= KNOCKED_FRAMES;

    float gains[3], change = 0.0f;
    FOR_EACH_PART(c) gains[c] = median_gain(all, c, values, bins), change = greater(change, absolute(gains[c] - 1.0f));
    const bool turns_grey = old_colour > open && new_colour < 0.1f * old_colour;
    const bool has_changed =
        turns_grey || (change > LEAST_CHANGE && (change < JUMP || is_jump_of_light(all, gains[1])));
    const bool is_new_light = has_changed && !is_lost && open > greater(0.1f * count, 8.0f);
    const float brightening =
        greater(0.0f, (1.0f + 0.97f * light[BRIGHTENING]) * (is_new_light ? gains[1] : 1.0f) - 1.0f);
    // Light that goes on rising after a jump may fall on what is taken for an object, which the gain leaves out.
    const float rise = (1.0f + light[BRIGHTENING]) * (new_base + new_mean + PEDESTAL);
    const bool goes_on = light[BRIGHTENING] > 1.0f && rise > MOST_BRIGHTENING * (old_base + old_mean + PEDESTAL);
    const bool is_dazzled = has_switched || goes_on || 1.0f + brightening > MOST_BRIGHTENING;

    // A frozen model never restarts, so it goes on telling what differs.
    const bool starts_afresh =
        step.learns && (is_knocked || is_dazzled || doubt >= (is_blank ? BLANK_FRAMES : LOST_FRAMES));
    const bool is_suspended = is_lost && step.learns && !starts_afresh, is_relit = is_new_light && !starts_afresh;
    FOR_EACH_PART(c) light[GAIN + c] = gains[c] = is_relit ? gains[c] : 1.0f;
    const float gain = LUMA_OF(gains[0], gains[1], gains[2]);
    int used = 0;
    FOR_EACH_SAMPLE(sample, OPEN_GROUND) {
        const float gap = absolute(sample->new_luma + PEDESTAL - (sample->old_luma + PEDESTAL) * gain);
        values[used++] = gap / (gap + 2.0f * sample->deviation + 1.0f);
    }
    light[TUMULT] = median_of(values, used, bins);
    light[COLOUR_KEPT] = !(is_relit && turns_grey), light[IS_RELIT] = is_relit;
    light[MEAN] = (old_base + old_mean + PEDESTAL) * gain - PEDESTAL, light[CONTRAST] = old_contrast * gain + 4.0f;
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
    local float values[SAMPLES];
    local int bins[BINS];
    const int2 area = (int2)(width, height);
    const Canvas old = CANVAS(scene, area, FIELDS), now = CANVAS(picture, area, PICTURE_FIELDS);
    for (int index = get_local_id(0); index < SAMPLES; index += get_local_size(0))
        take_sample(all + index, index, old, now, (int2)(span_x, span_y), load_motion(pose + SIGHTING));
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) survey(all, *steps, pose, light, restarts, values, bins);
}
