/* SPDX-License-Identifier: GPL-2.0 */
/* Clock arithmetic: from a counter to nanoseconds, and from a host's counter to a guest's. */
#ifndef TSYNC_LINE_H
#define TSYNC_LINE_H

#include "../base.h"

#define TSYNC_SLOPE_BITS 48
#define TSYNC_SLOPE_ONE 0x1p48

/* Times stay within these, so that sums and differences of them cannot overflow. */
#define TSYNC_MIN_NS (-(1LL << 60))
#define TSYNC_MAX_NS ((1LL << 62) - 1)

struct tsync_line {
	u64 counter; /* at @ns */
	s64 ns;
	u64 slope; /* nanoseconds per cycle, with TSYNC_SLOPE_BITS of fraction */
};

/* guest counter = (host counter * ratio >> fraction_bits) + offset, modulo 2^64 */
struct tsync_mapping {
	u64 offset;
	u64 ratio; /* 0 if the mapping is unknown */
	unsigned int fraction_bits; /* below 64 */
};

/* The low 64 bits of the full product, shifted. Written out for machines without __int128. */
static inline u64 tsync_mul_shift_portable(u64 a, u64 b, unsigned int shift)
{
	u64 low = (u64)(u32)a * (u32)b;
	u64 cross = (a >> 32) * (u32)b + (low >> 32);
	u64 other = (u32)a * (b >> 32) + (u32)cross;
	u64 high = (a >> 32) * (b >> 32) + (cross >> 32) + (other >> 32);

	return high << 1 << (63 - shift) | (a * b) >> shift;
}

static inline u64 tsync_mul_shift(u64 a, u64 b, unsigned int shift)
{
#ifdef __SIZEOF_INT128__
	return (unsigned __int128)a * b >> shift;
#else
	return tsync_mul_shift_portable(a, b, shift);
#endif
}

static inline s64 tsync_clamp_ns(s64 ns)
{
	return MIN(MAX(ns, TSYNC_MIN_NS), TSYNC_MAX_NS);
}

/* Not clamped. */
static inline s64 tsync_line_after(const struct tsync_line *line, u64 cycles)
{
	return line->ns + tsync_mul_shift(cycles, line->slope, TSYNC_SLOPE_BITS);
}

/* Counters wrap, so @counter is taken to lie within 2^63 of the line's own. */
static inline s64 tsync_line_at(const struct tsync_line *line, u64 counter)
{
	u64 cycles = counter - line->counter;

	if (unlikely((s64)cycles < 0))
		return tsync_clamp_ns(line->ns -
				      tsync_mul_shift(-cycles, line->slope, TSYNC_SLOPE_BITS));
	return tsync_clamp_ns(tsync_line_after(line, cycles));
}

/* About the counter that @line puts at @ns. */
static inline u64 tsync_counter_near(const struct tsync_line *line, s64 ns)
{
	double cycles = (double)(ns - line->ns) * TSYNC_SLOPE_ONE / (double)MAX(line->slope, 1);

	return line->counter + (u64)(s64)MIN(MAX(cycles, -0x1p62), 0x1p62);
}

static inline u64 tsync_slope(double ns_per_cycle)
{
	return ns_per_cycle > 0 && ns_per_cycle < 0x1p15 ? ns_per_cycle * TSYNC_SLOPE_ONE : 1;
}

static inline bool tsync_line_equal(const struct tsync_line *a, const struct tsync_line *b)
{
	return a->counter == b->counter && a->ns == b->ns && a->slope == b->slope;
}

static inline bool tsync_mapping_equal(const struct tsync_mapping *a, const struct tsync_mapping *b)
{
	return a->offset == b->offset && a->ratio == b->ratio &&
	       a->fraction_bits == b->fraction_bits;
}

static inline bool tsync_is_scaled(const struct tsync_mapping *mapping)
{
	return mapping->ratio != 1ULL << mapping->fraction_bits;
}

static inline u64 tsync_guest_counter(const struct tsync_mapping *mapping, u64 host_counter)
{
	return tsync_mul_shift(host_counter, mapping->ratio, mapping->fraction_bits) +
	       mapping->offset;
}

/*
 * The line for a guest's counter, from host counter @from on. Unscaled, it gives the
 * very nanosecond that @host gives for the same cycle; scaled, one within rounding.
 */
static inline struct tsync_line tsync_guest_line(const struct tsync_line *host,
						 const struct tsync_mapping *mapping, u64 from)
{
	double scale = (double)mapping->ratio / (double)(1ULL << mapping->fraction_bits);

	if (!tsync_is_scaled(mapping))
		return (struct tsync_line){ host->counter + mapping->offset, host->ns,
					    host->slope };
	return (struct tsync_line){ tsync_guest_counter(mapping, from), tsync_line_at(host, from),
				    tsync_slope((double)host->slope / TSYNC_SLOPE_ONE / scale) };
}

#endif
