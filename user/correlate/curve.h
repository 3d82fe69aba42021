/* SPDX-License-Identifier: GPL-2.0 */
/* One kernel clock of one CPU against the timeline, from that CPU's clock samples. */
#ifndef TSYNC_CURVE_H
#define TSYNC_CURVE_H

#include "../lib/recording/trace.h"

enum tsync_clock {
	TSYNC_CLK_LOCAL, /* local_clock(): perf's default */
	TSYNC_CLK_SCHED, /* sched_clock(): ftrace's default */
	TSYNC_CLK_MONO,
	TSYNC_CLK_RAW,
	TSYNC_CLK_BOOT,
	TSYNC_CLK_REAL,
	TSYNC_CLK_COUNTER,
	TSYNC_NR_CLOCKS,
};

/* Below this, beyond their errors, two readings are taken to agree. */
#define TSYNC_CURVE_SLACK_NS (10 * NSEC_PER_USEC)

/*
 * A line that the clock may have followed from @from_ns to @to_ns. Where the moment of
 * a step is unknown, the lines on both sides of it cover the same time.
 */
struct tsync_ramp {
	s64 from_ns, to_ns;
	s64 ns, value; /* a point on it */
	double ns_per_unit;
	s64 error_ns;
	s64 low, high; /* the values that it takes, give or take its error */
	s64 reach; /* the highest of those up to this ramp, once sorted by value */
};

struct tsync_curve {
	TSYNC_VEC(struct tsync_ramp) ramps; /* by time */
	size_t cursor; /* where the last search ended */
};

/* Says whether the CPU may have been running at that time; NULL to trust every sample. */
typedef bool (*tsync_sample_test)(void *context, s64 ns, s64 error_ns);

/* Call it after a walk of the timeline, which finds how far the CPU's recording reaches. */
int tsync_curve_build(struct tsync_curve *curve, const struct tsync_cpu *cpu,
		      enum tsync_clock clock, tsync_sample_test test, void *context);
void tsync_curve_sort_by_value(struct tsync_curve *curve);

s64 tsync_clock_value(const struct tsync_clock_sample *sample, enum tsync_clock clock);

static inline s64 tsync_whole(double number)
{
	return number > 0x1p62 ? 1LL << 62 : number < -0x1p62 ? -(1LL << 62) : (s64)number;
}

static inline s64 tsync_ramp_time(const struct tsync_ramp *ramp, s64 value)
{
	return ramp->ns + tsync_whole((double)(value - ramp->value) * ramp->ns_per_unit);
}

static inline s64 tsync_ramp_value(const struct tsync_ramp *ramp, s64 ns)
{
	return ramp->value + tsync_whole((double)(ns - ramp->ns) / ramp->ns_per_unit);
}

/* tsync_partition() for searches that mostly end where the last did, at *@cursor, or just after. */
#define tsync_partition_near(vec, cursor, item, condition)                       \
	({                                                                       \
		size_t n_ = *(cursor);                                           \
		__auto_type item = (vec)->at;                                    \
		bool found_ = !n_ || (item = &(vec)->at[n_ - 1], condition);     \
		for (int tries_ = 4; found_ && n_ < (vec)->n; n_++) {            \
			item = &(vec)->at[n_];                                   \
			if (!(condition))                                        \
				break;                                           \
			found_ = --tries_;                                       \
		}                                                                \
		*(cursor) = found_ ? n_ : tsync_partition(vec, item, condition); \
	})

#endif
