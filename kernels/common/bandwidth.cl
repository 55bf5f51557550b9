// A plain copy, whose speed the benchmark takes as the device's memory bandwidth.
#if LANES == 1
typedef int4 Words;  // a GPU needs as much from each work-item to fill its bus
#else
typedef ints Words;
#endif

kernel void copy_words(global const Words *source, global Words *destination, int per_item) {
    const size_t first = get_global_id(0) * per_item;
    for (int i = 0; i < per_item; i++) destination[first + i] = source[first + i];
}
