// Pools the evidence into a mask, and sums up the mask cell by cell.

// What a cell adds to its blob. The three from OUTLINE on and from INSIDE on are a count of pixels, and the sums of
// their slopes in the model and in the frame.
enum { AREA, MOTION, TEXTURE, AGREEMENT, OUTLINE, INSIDE = OUTLINE + 3, BLOB_SUMS = INSIDE + 3 };
enum { IN_MODEL = 1, IN_FRAME = 2 };

kernel void pool_evidence(ASILK_ARGUMENTS) {
    OPEN_SCENE;
    FOR_EACH_SPOT(spot) {
        const ints pooled = box_sum(scene, EVIDENCE, spot, 3, 0xffff, 0);
        const truth positive = (pooled != 0) & (pooled < 0x8000);
        ints labels = 0;
        if (any_lane(positive))
            labels = positive & has(read_sheet(TRAITS), SCORED) ? read_sheet(CONTRASTS) | OBJECT : labels;
        write_sheet(LABELS, labels);
    }
}

INLINE floats chroma_slope(Scene scene, int sheet, Spot spot) {
    global const ushort *middle = sheet_at(scene, sheet, spot);
    return rough_length(read_levels(middle + 1) - read_levels(middle - 1),
                        read_levels(middle + scene.stride) - read_levels(middle - scene.stride));
}

// Colour counts too, or an object as bright as a textured background would have no outline.
INLINE ints colour_slope(Scene scene, Spot spot, ints luma_slope, int blueness, bool grey) {
    const floats redness = chroma_slope(scene, blueness + 1, spot);
    return luma_slope + rounded(grey ? redness : redness + chroma_slope(scene, blueness, spot));
}

typedef struct { ints at[BLOB_SUMS]; } BlobSums;
typedef struct { ints at[VALID_AREA + 1]; } SceneSums;

INLINE void add_slopes(BlobSums *blob, int part, truth where, ints in_model, ints in_frame) {
    blob->at[part] += where & 1;
    blob->at[part + IN_MODEL] += where ? in_model : (ints)0;
    blob->at[part + IN_FRAME] += where ? in_frame : (ints)0;
}

// Returns whether the mask is near.
INLINE bool survey_spot(Scene scene, Spot spot, bool grey, BlobSums *blob, SceneSums *whole) {
    const ints traits = read_sheet(TRAITS), near = objects_within(scene, spot, 2);
    whole->at[VALID_AREA] += has(traits, SCORED) & 1;
    UNROLLED for (int axis = 0; axis < 2; axis++) {
        whole->at[EDGES + axis] += has(traits, EDGE << axis) & 1;
        whole->at[OPEN_EDGES + axis] += (near == 0) & has(traits, EDGE << axis) & 1;
        whole->at[SHIFTING_EDGES] += (near == 0) & has(traits, EDGE << axis) & has(traits, SHIFTING) & 1;
        whole->at[KEPT_EDGES + axis] += (near == 0) & has(traits, KEPT << axis) & 1;
    }
    if (!any_lane(near != 0)) return false;

    const truth object = has(read_sheet(LABELS), OBJECT), inner = near == box_area(scene, spot, 2);
    const truth outline = (near != 0) & !inner & has(traits, SCORED);
    const ints slopes = read_sheet(SLOPES), moving = object & has(traits, MOVING) & 1;
    whole->at[MASK_AREA] += object & 1;
    whole->at[MOVING_AREA] += moving;
    blob->at[AREA] += object & 1;
    blob->at[MOTION] += moving;
    blob->at[TEXTURE] += inner & has(traits, TEXTURED) & 1;
    blob->at[AGREEMENT] += inner & has(traits, AGREES) & 1;
    const ints in_model = colour_slope(scene, spot, slopes >> 8, MODEL_BLUENESS, grey);
    const ints in_frame = colour_slope(scene, spot, slopes & 255, BLUENESS, grey);
    add_slopes(blob, OUTLINE, outline, in_model, in_frame);
    add_slopes(blob, INSIDE, inner & has(traits, SCORED), in_model, in_frame);
    return true;
}

INLINE int cell_total(ints values, int cell) {
    int total = 0;
    UNROLLED for (int lane = 0; lane < lesser(CELL, LANES); lane++) total += LANE(int, values, cell * CELL + lane);
    return total;
}

INLINE int cell_at(Scene scene, int x, int y) { return y * scene.blocks * (BLOCK / CELL) + x; }

// A work-item has one cell on a GPU and a row of them on a CPU.
kernel void survey_cells(ASILK_ARGUMENTS) {
    OPEN_SCENE;
    const int top = get_global_id(1) * CELL;
    const bool grey = status[IS_GREY];
    SceneSums whole = {{0}};
    FOR_EACH_COLUMN(left, CELL, top < scene.height ? scene.width : 0) {
        BlobSums blob = {{0}};
        bool touched = false;
        for (int y = top; y < lesser(top + CELL, scene.height); y++)
            for (Spot spot = {left, y}; spot.x < lesser(left + CELL, scene.width); spot.x += LANES)
                touched |= survey_spot(scene, spot, grey, &blob, &whole);
        const int first = cell_at(scene, left / CELL, top / CELL);
        UNROLLED for (int cell = 0; cell < (LANES + CELL - 1) / CELL; cell++) {
            cells[first + cell] = touched ? cell_total(blob.at[AREA], cell) : 0;
            if (touched) UNROLLED for (int sum = 0; sum < BLOB_SUMS; sum++)
                cell_sums[(size_t)(first + cell) * BLOB_SUMS + sum] = cell_total(blob.at[sum], cell);
        }
    }
    UNROLLED for (int tally = 0; tally <= VALID_AREA; tally++) {
        const int total = lane_total(whole.at[tally]);
        if (total) atomic_add(tallies + tally, total);
    }
}
