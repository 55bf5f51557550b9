// Walks over a grid, and finds a tile's values in a plane. An `area` is anything with a width and a height.

typedef struct { int width, height; } Grid;
#define GRID {size.x, size.y}  // that of the launch

// LANES neighbours in one row. The last tile of a row may hang over the edge.
typedef struct {
    int x, y, pixels;
    size_t index, total;
    int ahead;  // in tiles, for tile_ahead
} Tile;

#define PIXELS_AHEAD 96
#define tiles_per_row(area) (((area).width + LANES - 1) / LANES)
#define tile_at(area, x, y) tile_in((area).width, (area).height, x, y)

INLINE Tile tile_in(int width, int height, int x, int y) {
    const size_t across = (width + LANES - 1) / LANES;
    const Tile tile = {x, y, LANES == 1 ? 1 : lesser(LANES, width - x), y * across + (uint)x / LANES, across * height,
                       PIXELS_AHEAD / LANES};
    return tile;
}

// One that is known not to hang over the edge. `x & -LANES` is `x`, but shows the compiler that the tile starts on a
// pixel with chroma of its own.
#define whole_tile(area, x, y) made_whole(tile_at(area, (x) & -LANES, y))

INLINE Tile made_whole(Tile tile) {
    tile.pixels = LANES;
    return tile;
}

// The tile whose memory is worth asking for now. It may be past the end, so it must not be read.
INLINE Tile tile_ahead(Tile tile) {
    tile.index += tile.ahead;
    return tile;
}

// A work-item has one pixel on a GPU and a whole row on a CPU.
#if LANES == 1
#define FOR_EACH_TILE(tile, area)                                       \
    for (Tile tile = tile_at(area, get_global_id(0), get_global_id(1)); \
         tile.x < area.width && tile.y < area.height; tile.x = area.width)
#else
#define FOR_EACH_TILE(tile, area) FOR_TILES_BETWEEN(tile, area, 0, area.width)
#define FOR_TILES_BETWEEN(tile, area, left, right)                            \
    for (Tile tile = tile_at(area, left, get_global_id(1)); tile.x < (right); \
         tile = tile_at(area, tile.x + LANES, tile.y))
#endif

// Where a tile's value lies in a plane of `depth` values per layer; clbgs/opencl/buffers.py mirrors this.
// A CPU wants a tile's values in adjacent cache lines, a GPU wants adjacent work-items on adjacent words.
INLINE size_t place(Tile tile, int layer, int value, int depth) {
#if LANES == 1
    return (size_t)(layer * depth + value) * tile.total + tile.index;
#else
    return (layer * tile.total + tile.index) * depth + value;
#endif
}
