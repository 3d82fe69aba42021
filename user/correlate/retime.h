/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From a reading of a guest's clock to what the same clock of its host read at that moment.
 * Each result is checked against the runs of the vCPU, so a caller converts all its events
 * and then asks tsync_retime_verdict() whether they may be kept.
 */
#ifndef TSYNC_RETIME_H
#define TSYNC_RETIME_H

#include "curve.h"
#include "presence.h"

#define TSYNC_NO_CPU UINT32_MAX

/* Events that fit more than one time, and how far apart those times are at most. */
struct tsync_doubt {
	u64 events;
	s64 ns;
};

/* What was done to the events of one CPU, on one clock. */
struct tsync_correction {
	u64 events;
	s64 least, most; /* added to a timestamp */
	s64 error_ns; /* the largest, but for the ambiguous */
	struct tsync_doubt ambiguous;
};

struct tsync_track {
	const struct tsync_cpu *cpu;
	struct tsync_curve curve;
	s64 last_value, last_ns;
	/* The latest events, if the next may yet bear out their side of a step, or their CPU. */
	struct tsync_doubt of_step, of_cpu;
	struct tsync_correction correction;
};

struct tsync_clock_map {
	struct tsync_retimer *retimer;
	struct tsync_track *tracks, *last_track; /* by the guest's CPU numbers */
	struct tsync_curve *host_curves; /* by the host's */
	u32 nr_tracks, nr_host_curves;
	bool uniform; /* the guest's CPUs agree, so an event's own hardly matters */
};

/* Collect the presence, set the first two fields, and leave the rest zero. */
struct tsync_retimer {
	struct tsync_trace *trace;
	const struct tsync_machine *wanted; /* the guest that the user named, or NULL */
	char hostname[TSYNC_NAME_SIZE]; /* that the data gives, if any; untrusted */
	struct tsync_machine *guest, *host; /* chosen with the first map */
	struct tsync_clock_map *maps[TSYNC_NR_CLOCKS];
	u64 events, uncovered, outside;
	bool lost_track; /* of a setback */
};

extern const char *const tsync_clock_names[TSYNC_NR_CLOCKS];

struct tsync_clock_map *tsync_clock_map(struct tsync_retimer *retimer, enum tsync_clock clock);
void tsync_retimer_free(struct tsync_retimer *retimer);

/* Give each CPU's events in the order of their recording. @cpu and @pid may be unknown. */
u64 tsync_retime(struct tsync_clock_map *map, u32 cpu, u32 pid, u64 value);
/* Another series of events may start on @cpu. */
void tsync_retime_rewind(struct tsync_clock_map *map, u32 cpu);
/* Events of unknown CPUs come in rounds: some of each CPU, from the first to the last. */
void tsync_retime_end_round(struct tsync_retimer *retimer);
/* After the last event. */
void tsync_retime_end(struct tsync_retimer *retimer);

struct tsync_reading {
	u64 value;
	u32 pid;
};

/*
 * The clock went back just before these next events of @cpu, but their values go on as if
 * it had not. Gives what to take off them so that they fit best, or 0 if nothing does.
 */
u64 tsync_find_setback(struct tsync_clock_map *map, u32 cpu, const struct tsync_reading *readings,
		       size_t n);

/* With @force, events that fit no run are let through. */
int tsync_retime_verdict(const struct tsync_retimer *retimer, bool force);

#endif
