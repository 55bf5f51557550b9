// The quadratic programme of each pixel of a tile: weights that lie in their boxes and sum to 1. Built with SLOTS.
//
// A point's remoteness is 1 - E, the sum of a_j (1 - K(x, x_j)). It rises with the distance to the sphere's centre.
// A slot whose box is 0 is empty.

#define TOLERANCE 1e-3f         // remotenesses within this share of each other count as equal
#define LEAST_REMOTENESS 1e-12f // and so do those within this much
#define LEAST_WEIGHT 1e-6f      // a weight this near to 0 or to its box is there

typedef struct {
    global floats *vectors, *weights, *boxes, *remotenesses;
    Tile tile;
    Metric metric;
} Set;

#define FOR_EACH_SLOT(slot) for (int slot = 0; slot < SLOTS; slot++)
#define FEATURE(slot, f) set.vectors[place(set.tile, 0, (slot) * FEATURES + (f), DEPTH_OF_vectors)]
#define WEIGHT(slot) set.weights[place(set.tile, 0, slot, DEPTH_OF_weights)]
#define BOX(slot) set.boxes[place(set.tile, 0, slot, DEPTH_OF_boxes)]
#define REMOTENESS(slot) set.remotenesses[place(set.tile, 0, slot, DEPTH_OF_remotenesses)]

INLINE Vector vector_in(Set set, int slot) {
    Vector vector;
    FOR_EACH_FEATURE(f) vector.at[f] = FEATURE(slot, f);
    return vector;
}

INLINE floats unlikeness_of(Set set, Vector a, Vector b) { return unlikeness(separation(a, b, set.metric)); }

INLINE truth exceeds(floats remoteness, floats other, float tolerance) {
    return remoteness > other * (1.0f + tolerance) + LEAST_REMOTENESS;
}

INLINE floats total_box(Set set) {
    floats total = 0.0f;
    FOR_EACH_SLOT(slot) total += BOX(slot);
    return total;
}

// Clips the weights to their boxes, and shares out what they then lack of 1 by the room that each has left.
INLINE void make_feasible(Set set, truth where, floats stretch) {
    floats lacking = 1.0f, room = 0.0f;
    FOR_EACH_SLOT(slot) {
        const floats box = BOX(slot) * stretch, weight = lesser(WEIGHT(slot), box);
        lacking -= weight;
        room += box - weight;
    }
    const floats share = lacking > LEAST_WEIGHT ? lacking / greater(room, lacking) : (floats)0.0f;
    FOR_EACH_SLOT(slot) {
        const floats box = BOX(slot) * stretch, weight = lesser(WEIGHT(slot), box);
        SET_WHERE(where, WEIGHT(slot), weight + share * (box - weight));
    }
}

INLINE void measure_remotenesses(Set set) {
    FOR_EACH_SLOT(slot) {
        const Vector vector = vector_in(set, slot);
        const floats weight = WEIGHT(slot);
        floats sum = 0.0f;
        for (int earlier = 0; earlier < slot; earlier++) {
            const floats apart = unlikeness_of(set, vector, vector_in(set, earlier));
            sum += WEIGHT(earlier) * apart;
            REMOTENESS(earlier) += weight * apart;
        }
        REMOTENESS(slot) = sum;
    }
}

typedef struct {
    ints slot;
    floats remoteness, room;  // how far its weight can move
    Vector vector;
} Partner;

INLINE Partner consider(Partner partner, truth is_better, Set set, int slot, floats room) {
    const truth takes = is_better & (room > LEAST_WEIGHT);
    partner.slot = takes ? (ints)slot : partner.slot;
    partner.remoteness = takes ? REMOTENESS(slot) : partner.remoteness;
    partner.room = takes ? room : partner.room;
    FOR_EACH_FEATURE(f) partner.vector.at[f] = takes ? FEATURE(slot, f) : partner.vector.at[f];
    return partner;
}

// Eqs. 8 and 9 on the most violating pair. Returns the lanes that had one.
INLINE truth step_pair(Set set, truth where, floats stretch) {
    Partner gainer = {0}, loser = {0};
    gainer.remoteness = -1.0f;
    loser.remoteness = 2.0f;
    FOR_EACH_SLOT(slot) {
        gainer = consider(gainer, REMOTENESS(slot) > gainer.remoteness, set, slot, BOX(slot) * stretch - WEIGHT(slot));
        loser = consider(loser, REMOTENESS(slot) < loser.remoteness, set, slot, WEIGHT(slot));
    }
    where &= exceeds(gainer.remoteness, loser.remoteness, TOLERANCE);
    if (!any_lane(where)) return where;

    const floats curvature = 2.0f * unlikeness_of(set, gainer.vector, loser.vector);
    const floats wanted = (gainer.remoteness - loser.remoteness) / greater(curvature, (floats)LEAST_REMOTENESS);
    const floats room = lesser(gainer.room, loser.room);
    const floats moved = where ? lesser(room, wanted) : (floats)0.0f;
    FOR_EACH_SLOT(slot) {
        const Vector vector = vector_in(set, slot);
        REMOTENESS(slot) +=
            moved * (unlikeness_of(set, vector, gainer.vector) - unlikeness_of(set, vector, loser.vector));
        WEIGHT(slot) += gainer.slot == slot ? moved : loser.slot == slot ? -moved : (floats)0.0f;
    }
    return where;
}

// Empties the slots of no weight, and returns the remoteness of the sphere's surface.
INLINE floats settle(Set set, truth where, floats stretch) {
    floats free_weight = 0.0f, free_remoteness = 0.0f, least = 1.0f;
    FOR_EACH_SLOT(slot) {
        const floats weight = WEIGHT(slot);
        const truth stays = weight > LEAST_WEIGHT;
        const floats counted = (stays & (BOX(slot) * stretch - weight > LEAST_WEIGHT)) ? weight : (floats)0.0f;
        free_weight += counted;
        free_remoteness += counted * REMOTENESS(slot);
        least = stays ? lesser(least, REMOTENESS(slot)) : least;
        WHOLE(WEIGHT(slot)) = (where & !stays) ? (floats)0.0f : weight;
        SET_WHERE(where & !stays, BOX(slot), 0.0f);
    }
    const floats boundary = free_weight > 0.0f ? free_remoteness / free_weight : least;
    return greater(boundary, (floats)0.0f);
}

// Takes up to `iterations` pair steps in the lanes `where` says, and returns their new boundary.
INLINE floats solve(Set set, truth where, int iterations) {
    // Boxes that hold less than 1 together are stretched until they do: max(C, 1/n) when they are equal.
    const floats total = total_box(set);
    const floats stretch = (where & (total < 1.0f)) ? 1.0f / total : (floats)1.0f;
    make_feasible(set, where, stretch);
    measure_remotenesses(set);
    truth violated = where;
    for (int iteration = 0; iteration < iterations && any_lane(violated); iteration++)
        violated = step_pair(set, violated, stretch);
    return settle(set, where, stretch);
}
