/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of the Perfetto export. Each machine is a Perfetto machine, with its own pids
 * and CPUs; times are the timeline's, so Perfetto converts nothing.
 *
 * Whatever lasts is followed from the first event on, but written only while @open: when the
 * window opens all that is under way begins, and when it closes all that ends.
 */
#ifndef TSYNC_PERFETTO_H
#define TSYNC_PERFETTO_H

#include "../lib/text.h"
#include "export.h"
#include "perfetto_protos.h"
#include "proto.h"

#define PF_BUNDLE_SIZE (4 * 1024)
#define PF_MAX_EVENT 512
#define PF_MAX_TEXT TSYNC_MAX_TEXT /* before escaping */

/* Of a task whose records end. Perfetto has no such state, and "runnable" would show a delay. */
#define PF_STATE_UNKNOWN (1 << TSYNC_TASK_SLEEPING >> 1)

/* Packets that share interned data. */
struct pf_sequence {
	u8 head[16]; /* the fields that each of them has */
	size_t head_size;
	struct tsync_map names; /* struct pf_name, by hash */
	struct tsync_map known; /* other interned things; the values are their ids */
	u32 last_id;
};

struct pf_slice {
	u32 name;
	u8 kind; /* the type of the event that began it */
};

struct pf_track {
	struct pf_sequence *sequence;
	u32 uuid;
	bool stirred; /* it is among its machine's */
	TSYNC_VEC(struct pf_slice) slices; /* under way, outermost first */
};

struct pf_task {
	u8 comm_size;
	char comm[TSYNC_COMM_SIZE * 4]; /* escaped */
	bool described;
	bool forked; /* in the window. A description would then start a second process */
	struct pf_track *track; /* of its ranges and marks */
};

struct pf_machine {
	struct pf_sequence events;
	struct pf_sequence samples[2]; /* of the timer, and of counter overflows */
	struct tsync_map counters; /* uuids, by process and name */
	TSYNC_VEC(struct tsync_vcpu *) stirred; /* whose tracks may have slices under way */
	struct pf_total {
		s64 ns;
		u64 value;
	} totals[TSYNC_NR_COUNTERS];
};

struct pf_cpu {
	struct tsync_cpu *cpu;
	struct pf_machine *machine;
	struct tsync_task *current; /* as Perfetto is to see it; NULL if unknown */
	struct pf_track *interrupts, *notes;
	u64 samples[2]; /* so far */
	size_t size; /* of the ftrace events in @bundle */
	u8 bundle[PF_BUNDLE_SIZE + PF_MAX_EVENT];
};

struct pf_writer {
	struct tsync_export *export;
	struct tsync_sink *sink;
	s64 first_ns, ns; /* of the window; of the latest event */
	bool started, open, closed, failed;
	u32 last_uuid;
	u64 seed; /* for hashes */
	TSYNC_VEC(struct pf_machine *) machines;
	TSYNC_VEC(struct pf_cpu *) cpus;
	TSYNC_VEC(struct pf_task *) tasks;
	TSYNC_VEC(struct pf_track *) tracks;
	struct tsync_pool pool; /* holds those, and the interned names */
};

/* A new item, zeroed, in one of the writer's arrays; or NULL, and the writer has failed. */
#define pf_create(writer, vec)                                      \
	({                                                          \
		void *item_ = tsync_push_new(vec, &(writer)->pool); \
		(writer)->failed |= !item_;                         \
		item_;                                              \
	})

/* perfetto_packets.c. Text is untrusted, and is escaped here. */
void pf_sequence_init(struct pf_writer *writer, struct pf_sequence *sequence, u32 id, u32 machine);
void pf_sequence_free(struct pf_sequence *sequence);
u8 *pf_text(u8 *p, u32 field, const char *text, size_t size);
/* The id of a string in one of the INTERNED_* tables; @is_new may be NULL. */
u32 pf_intern(struct pf_writer *writer, struct pf_sequence *sequence, u32 table, const char *text,
	      size_t size, bool *is_new);
u32 pf_name(struct pf_writer *writer, struct pf_sequence *sequence, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void pf_remember(struct pf_writer *writer, struct tsync_map *map, u64 key, u32 id);

/* An interned entry's other fields go between these two. */
u8 *pf_begin_entry(struct pf_writer *writer, u32 table, u32 id, u8 **start);
void pf_end_entry(struct pf_writer *writer, struct pf_sequence *sequence, u8 *start, u8 *p);

/* A packet's own fields go between these two. */
static inline u8 *pf_begin(struct pf_writer *writer, size_t width)
{
	return proto_begin(writer->sink->p, TRACE_PACKET, width);
}

static inline void pf_end(struct pf_writer *writer, const struct pf_sequence *sequence, u8 *p,
			  size_t width)
{
	memcpy(p, sequence->head, sizeof(sequence->head));
	tsync_sink_advance(writer->sink,
			   proto_end(pf_begin(writer, width), p + sequence->head_size, width));
}

/* perfetto_tracks.c. A function that takes a track does nothing if it is NULL. */
struct pf_track *pf_track(struct pf_writer *writer, const struct tsync_machine *machine,
			  const char *format, ...) __attribute__((format(printf, 3, 4)));
struct pf_track *pf_thread_track(struct pf_writer *writer, struct tsync_task *task);
void pf_push(struct pf_writer *writer, struct pf_track *track, u32 name, u8 kind);
void pf_pop_to(struct pf_writer *writer, struct pf_track *track, size_t depth);
void pf_instant(struct pf_writer *writer, struct pf_track *track, s64 ns, const char *text,
		size_t size);
/* Of the process @tgid, or of the machine if that is 0. */
void pf_counter(struct pf_writer *writer, const struct tsync_machine *machine, u32 tgid, s64 ns,
		const char *name, size_t size, double value);
void pf_put_delay(struct pf_writer *writer, const struct tsync_told_delay *delay);
void pf_open_tracks(struct pf_writer *writer);

/* perfetto_sched.c: what Perfetto takes as ftrace events. */
struct pf_task *pf_task(struct pf_writer *writer, struct tsync_task *task);
void pf_switch(struct pf_writer *writer, struct pf_cpu *cpu, struct tsync_task *next, u64 state);
void pf_take_ftrace(struct pf_writer *writer, struct pf_cpu *cpu, const struct tsync_event *event);
void pf_flush_bundle(struct pf_writer *writer, struct pf_cpu *cpu);

/* perfetto_events.c */
void pf_take(struct pf_writer *writer, const struct tsync_event *event);
/* The track of a CPU's gaps, clock steps and triggers. */
struct pf_track *pf_notes(struct pf_writer *writer, struct pf_cpu *cpu);

/* perfetto_samples.c */
void pf_name_samples(struct pf_writer *writer, struct pf_sequence *sequence,
		     const struct tsync_machine *machine, const char *kind);
void pf_take_sample(struct pf_writer *writer, const struct tsync_event *event);

#endif
