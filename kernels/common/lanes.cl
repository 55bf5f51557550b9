// One source for every vector width. LANES is 8 or 16 on a CPU and 1 on a GPU.
//
// A comparison gives 1 for a scalar and -1 for a vector, so use a `truth` only with
// & | ! ?: and the functions below. `truth & 1` counts it.

#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
// Only for constant bounds: with an argument as a bound, PoCL unrolls before it inlines, and a loop remains.
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#if LANES == 1
#define WIDE(type) type
#define LANE_NUMBERS 0
#else
#define WIDE(type) JOIN(type, LANES)
#if LANES == 8
#define LANE_NUMBERS (int8)(0, 1, 2, 3, 4, 5, 6, 7)
#else
#define LANE_NUMBERS (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#endif
#endif

#if LANES == 8 && defined(ON_POCL) && defined(__AVX2__)
#define POCL_WITH_AVX2
#endif

typedef WIDE(float) floats;
typedef WIDE(int) ints;
typedef WIDE(uint) uints;
typedef WIDE(short) shorts;
typedef WIDE(ushort) ushorts;
typedef WIDE(uchar) uchars;
typedef ints truth;
#if LANES > 1 && defined(ON_POCL)
typedef short Halves __attribute__((vector_size(4 * LANES)));
#endif

// Conversions, and access to global memory that need not be aligned.
// PoCL's library does these lane by lane, where its compiler uses one instruction.
#if LANES == 1
#define convert_lanes(type, value) JOIN(convert_, type)(value)
#define load_vector(type, width, address) JOIN(vload, width)(0, address)
#define load_lanes(type, address) (*(address))
#define store_lanes(type, value, address) (*(address) = (value))
#elif defined(ON_POCL)
#define convert_lanes(type, value) __builtin_convertvector(value, WIDE(type))
#define UNALIGNED(type, address) ((global struct __attribute__((packed, may_alias)) { type at; } *)(address))->at
#define load_vector(type, width, address) UNALIGNED(JOIN(type, width), address)
#define store_lanes(type, value, address) (UNALIGNED(WIDE(type), address) = (value))
#else
#define convert_lanes(type, value) JOIN(convert_, WIDE(type))(value)
#define load_vector(type, width, address) JOIN(vload, width)(0, address)
#define store_lanes(type, value, address) WIDE(vstore)(value, 0, address)
#endif
#if LANES > 1
#define load_lanes(type, address) load_vector(type, LANES, address)
#endif
#define to_floats(value) convert_lanes(float, value)
#define to_ints(value) convert_lanes(int, value)
#define bits_as(type, value) JOIN(as_, WIDE(type))(value)

// For values that fit. AVX2 has no instruction that drops the upper bytes, but saturates quickly.
#ifdef POCL_WITH_AVX2
INLINE shorts to_shorts(ints value) { return __builtin_ia32_packssdw128(value.lo, value.hi); }
INLINE uchars to_uchars(ints value) {
    return __builtin_astype(__builtin_ia32_packuswb128(to_shorts(value), to_shorts(value)), uchar16).lo;
}
#else
#define to_shorts(value) convert_lanes(short, value)
#define to_uchars(value) convert_lanes(uchar, value)
#endif

// One lane of a vector variable, which may be assigned to.
#define LANE(type, variable, lane) (((private type *)&(variable))[lane])

// The lanes moved one place, with `entering` in the place that falls free.
#if LANES == 1
#define lanes_from_left(value, entering) (entering)
#define lanes_from_right(value, entering) (entering)
#define first_lane(value) (value)
#define last_lane(value) (value)
#elif LANES == 8
#define lanes_from_left(value, entering) (int8)(entering, (value).s012, (value).s3456)
#define lanes_from_right(value, entering) (int8)((value).s1234, (value).s567, entering)
#define first_lane(value) (value).s0
#define last_lane(value) (value).s7
#else
#define lanes_from_left(value, entering) (int16)(entering, (value).s012, (value).s3456, (value).s789abcde)
#define lanes_from_right(value, entering) (int16)((value).s12345678, (value).s9abc, (value).sdef, entering)
#define first_lane(value) (value).s0
#define last_lane(value) (value).sf
#endif

// Unlike min and max, these give `a` when either side is NaN, on every device.
#define lesser(a, b) ((b) < (a) ? (b) : (a))
#define greater(a, b) ((a) < (b) ? (b) : (a))

// For a store that may leave some lanes as they were. LLVM would mask it, which is slow on AMD's cores.
#ifdef POCL_WITH_AVX2
#define WHOLE(target) (*(volatile __typeof__(target) *)&(target))
#else
#define WHOLE(target) (target)
#endif
#define SET_WHERE(where, target, value) (WHOLE(target) = (where) ? (floats)(value) : (target))

INLINE void swap_where(truth where, global floats *a, global floats *b) {
    const floats old_a = *a;
    SET_WHERE(where, *a, *b);
    SET_WHERE(where, *b, old_a);
}

// Bit n is set where lane n holds.
INLINE uint lane_bits(truth holds) {
#if LANES == 1
    return holds;
#elif LANES == 16 && defined(ON_POCL) && defined(__AVX512DQ__)
    return __builtin_ia32_cvtd2mask512(holds);
#elif LANES == 8 && defined(ON_POCL) && defined(__AVX__)
    return __builtin_ia32_movmskps256(as_float8(holds));
#else
    const ints bits = holds & ((ints)1 << LANE_NUMBERS);
#if LANES == 16
    const int8 eight = bits.lo | bits.hi;
#else
    const int8 eight = bits;
#endif
    const int4 four = eight.lo | eight.hi;
    const int2 two = four.lo | four.hi;
    return two.x | two.y;
#endif
}

INLINE bool any_lane(truth holds) { return lane_bits(holds) != 0; }
INLINE truth in_every_lane(bool holds) { return (ints)(holds ? 1 : 0) != 0; }

// The dot product of pairs of signed 16-bit numbers, each pair in the halves of a word.
INLINE ints dot_of_halves(ints a, ints b) {
#if LANES == 16 && defined(ON_POCL) && defined(__AVX512BW__)
    return __builtin_ia32_pmaddwd512(__builtin_astype(a, Halves), __builtin_astype(b, Halves));
#elif defined(POCL_WITH_AVX2)
    return __builtin_ia32_pmaddwd256(as_short16(a), as_short16(b));
#else
    return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

// The squared distance between such pairs, of 15-bit numbers.
INLINE ints squared_gap_of_halves(uints a, uints b) {
#if LANES > 1 && defined(ON_POCL)
    const ints gap = __builtin_astype(__builtin_astype(a, Halves) - __builtin_astype(b, Halves), ints);
    return dot_of_halves(gap, gap);
#else
    const ints low = bits_as(int, (a & 0xffff) - (b & 0xffff)), high = bits_as(int, (a >> 16) - (b >> 16));
    return low * low + high * high;
#endif
}

// Asks for memory that will soon be used, and takes it from any other core. PoCL's own prefetch does nothing.
#if LANES > 1 && defined(ON_POCL)
#define fetch_early(address) __builtin_prefetch((const void *)(size_t)(address), 1)
#else
#define fetch_early(address)
#endif

#define fetch_bytes(first, count) \
    UNROLLED for (int byte = 0; byte < (int)(count); byte += 64) fetch_early((global const uchar *)(first) + byte)

// The number of each bit that is set, lowest first. Where `width` is 1, the compiler sees that it can only be 0.
#ifdef ON_POCL
#define lowest_bit(bits) __builtin_ctz(bits)  // its clz is a call
#else
#define lowest_bit(bits) (31 - clz((bits) & -(bits)))
#endif
#define FOR_EACH_BIT(number, bits, width) \
    for (uint rest = bits, number; rest && (number = (width) == 1 ? 0 : lowest_bit(rest), true); rest &= rest - 1)
#define FOR_EACH_LANE(lane, holds) FOR_EACH_BIT(lane, lane_bits(holds), LANES)

// 2^x for x <= 0, within 4e-6 relative, and never under 2^-60 so that no product is subnormal.
// native_exp2 is too rough on some devices and exp2 too slow on PoCL.
INLINE floats decaying_exp2(floats x) {
    const float rounder = 0x1.8p23f;
    x = x > -60.0f ? x : (floats)(-60.0f);
    const floats shifted = x + rounder;
    const floats r = x - (shifted - rounder);
    const floats power = 1.0f + r * (0.693124193f + r * (0.240240986f + r * (0.0559064247f + r * 0.00958285304f)));
    return bits_as(float, bits_as(uint, power) + (bits_as(uint, shifted) << 23));
}
