/* SPDX-License-Identifier: GPL-2.0 */
/* One CPU's idle states and frequency, from the power group. Times are already in the window. */
#ifndef TSYNC_POWER_H
#define TSYNC_POWER_H

#include "../base.h"

#define TSYNC_IDLE_STATES 16 /* the kernel has at most 10 */

struct tsync_power {
	struct {
		u64 count;
		s64 ns;
	} states[TSYNC_IDLE_STATES];
	unsigned int state; /* 1 + the state that it is in, or 0 */
	s64 idle_since_ns;

	u32 khz; /* now, or 0 if unknown */
	u32 min_khz, max_khz;
	bool khz_listed; /* for its owner */
	s64 khz_since_ns, khz_known_ns;
	double khz_ns; /* frequency times duration, summed */
};

static inline void tsync_power_leave_idle(struct tsync_power *power, s64 ns)
{
	if (power->state)
		power->states[power->state - 1].ns += ns - power->idle_since_ns;
	power->state = 0;
}

static inline void tsync_power_enter_idle(struct tsync_power *power, u64 state, s64 ns, bool counts)
{
	tsync_power_leave_idle(power, ns);
	if (state >= TSYNC_IDLE_STATES)
		return;
	power->states[state].count += counts;
	power->state = state + 1;
	power->idle_since_ns = ns;
}

static inline void tsync_power_set_khz(struct tsync_power *power, u32 khz, s64 ns)
{
	if (power->khz && ns > power->khz_since_ns) {
		power->khz_known_ns += ns - power->khz_since_ns;
		power->khz_ns += (double)power->khz * (double)(ns - power->khz_since_ns);
		power->min_khz = MIN(power->min_khz ?: power->khz, power->khz);
		power->max_khz = MAX(power->max_khz, power->khz);
	}
	power->khz = khz;
	power->khz_since_ns = ns;
}

static inline u32 tsync_power_mean_khz(const struct tsync_power *power)
{
	return power->khz_known_ns ? (u32)(power->khz_ns / (double)power->khz_known_ns) : 0;
}

#endif
