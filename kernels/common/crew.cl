// A crew is a work-group that shares one small job: at most CREW work-items on a GPU, and one on a CPU.
// Every member must reach `meet`, and so each function here.

#if LANES == 1
#define MEMBER ((int)get_local_id(0))
#define MEMBERS ((int)get_local_size(0))
#define meet() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define count_one(counter) atomic_inc(counter)
#define TALLY_ROW (CREW + 1)
#else
#define MEMBER 0
#define MEMBERS 1
#define meet()
#define count_one(counter) ++*(counter)
#define TALLY_ROW 1
#endif
#define FOR_EACH_SHARE(index, count) for (int index = MEMBER; index < (count); index += MEMBERS)

// A tally is local memory with a row for each sum: each member's part, and then the total. On a CPU they are one place.
#define PART(tally, row) (tally)[(row) * TALLY_ROW + MEMBER]
#define TOTAL(tally, row) (tally)[(row) * TALLY_ROW + TALLY_ROW - 1]

INLINE void add_parts(local float *tally, int rows) {
    meet();
    FOR_EACH_SHARE(row, LANES == 1 ? rows : 0) {
        float total = 0.0f;
        for (int member = 0; member < MEMBERS; member++) total += tally[row * TALLY_ROW + member];
        TOTAL(tally, row) = total;
    }
    meet();
}

// Replaces each of a private array's floats with its sum over the crew.
#define ADD_UP(tally, sums)                                                                    \
    do {                                                                                       \
        if (LANES > 1) break;                                                                  \
        UNROLLED for (int row = 0; row < sizeof(sums) / 4; row++) PART(tally, row) = sums[row];  \
        add_parts(tally, sizeof(sums) / 4);                                                    \
        UNROLLED for (int row = 0; row < sizeof(sums) / 4; row++) sums[row] = TOTAL(tally, row); \
    } while (0)

// The offer, under 2^24, with the least cost; the lowest of several. It needs two rows.
INLINE int cheapest(local float *tally, float cost, int offer) {
    PART(tally, 0) = cost, PART(tally, 1) = offer;
    meet();
    for (int member = 0; member < MEMBERS; member++) {
        const float other_cost = tally[member];
        const int other = tally[TALLY_ROW + member];
        const bool wins = other_cost < cost || (other_cost == cost && other < offer);
        cost = wins ? other_cost : cost, offer = wins ? other : offer;
    }
    meet();
    return offer;
}
