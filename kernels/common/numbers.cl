// Arithmetic on lanes that PoCL's library does lane by lane.

#define ALL(value) ((floats)(value))
#define ONE_IF(holds) ((holds) ? ALL(1.0f) : ALL(0.0f))

INLINE floats magnitude(floats x) { return bits_as(float, bits_as(int, x) & INT_MAX); }
INLINE floats at_most(floats x, float high) { return x < high ? x : ALL(high); }
INLINE floats at_least(floats x, float low) { return x > low ? x : ALL(low); }
// NaN gives `low`.
INLINE floats within(floats x, float low, float high) { return at_most(at_least(x, low), high); }
INLINE floats least(floats a, floats b) { return lesser(a, b); }
INLINE floats most(floats a, floats b) { return greater(a, b); }
// For magnitudes under 2^22.
INLINE ints rounded(floats x) {
#ifdef POCL_WITH_AVX2
    return __builtin_ia32_cvtps2dq256(x);
#else
    return bits_as(int, x + 0x1.8p23f) - 0x4b400000;
#endif
}

// Within 5e-6: one instruction, or two of Newton's steps from a first guess that is small enough to be squared.
INLINE floats root(floats x) {
#if LANES > 1 && defined(ON_POCL) && __clang_major__ >= 18
    return __builtin_elementwise_sqrt(x);
#else
    floats inverse = bits_as(float, 0x5f375a86 - (bits_as(int, x + 1e-30f) >> 1));
    UNROLLED for (int step = 0; step < 2; step++) inverse *= 1.5f - 0.5f * x * inverse * inverse;
    return x * inverse;
#endif
}

INLINE floats logistic(floats x) {
    const floats tail = decaying_exp2(magnitude(x) * -M_LOG2E_F);
    return (x < 0.0f ? tail : ALL(1.0f)) / (1.0f + tail);
}

INLINE float sum_of_lanes(floats x) {
#if LANES == 1
    return x;
#else
#if LANES == 16
    const float8 eight = x.lo + x.hi;
#else
    const float8 eight = x;
#endif
    const float4 four = eight.lo + eight.hi;
    return (four.x + four.y) + (four.z + four.w);
#endif
}

// The first column of each tile of a row: one for a work-item on a GPU, and all on a CPU.
#if LANES == 1
#define FOR_EACH_COLUMN(x, width) for (int x = get_global_id(0); x < (width); x = (width))
#else
#define FOR_EACH_COLUMN(x, width) for (int x = 0; x < (width); x += LANES)
#endif
