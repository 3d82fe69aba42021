// SPDX-License-Identifier: GPL-2.0
/* Tracks, and the slices, instants and counters on them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perfetto.h"

/* Perfetto drops slices that are nested deeper. */
#define MAX_DEPTH 255

static struct pf_sequence *sequence_of(const struct tsync_machine *machine)
{
	return &((struct pf_machine *)machine->user)->events;
}

/* The descriptor's other fields go between these two. */
static u8 *begin_track(struct pf_writer *writer, u8 **start)
{
	*start = proto_begin(pf_begin(writer, PROTO_LARGE), PACKET_TRACK, PROTO_LARGE);
	return proto_number(*start, TRACK_UUID, ++writer->last_uuid);
}

static u32 end_track(struct pf_writer *writer, const struct tsync_machine *machine, u8 *start,
		     u8 *p)
{
	pf_end(writer, sequence_of(machine), proto_end(start, p, PROTO_LARGE), PROTO_LARGE);
	return writer->last_uuid;
}

static struct pf_track *add_track(struct pf_writer *writer, const struct tsync_machine *machine,
				  u32 uuid)
{
	struct pf_track *track = pf_create(writer, &writer->tracks);

	if (track)
		*track = (struct pf_track){ sequence_of(machine), uuid };
	return track;
}

struct pf_track *pf_track(struct pf_writer *writer, const struct tsync_machine *machine,
			  const char *format, ...)
{
	u8 *start, *p = begin_track(writer, &start);
	char name[PF_MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	p = pf_text(p, TRACK_NAME, name, strlen(name));
	return add_track(writer, machine, end_track(writer, machine, start, p));
}

/* With a @tid, a thread's own track; without, a process's. */
static u32 describe_owner(struct pf_writer *writer, const struct tsync_machine *machine, u32 tgid,
			  const u32 *tid)
{
	u8 *start, *p = begin_track(writer, &start);
	u8 *owner = proto_begin(p, tid ? TRACK_THREAD : TRACK_PROCESS, PROTO_SMALL);

	p = proto_number(owner, TRACK_PID, tgid);
	if (tid)
		p = proto_number(p, TRACK_TID, *tid);
	return end_track(writer, machine, start, proto_end(owner, p, PROTO_SMALL));
}

/* Perfetto takes two such tracks for one tid to mean that the tid was used again. */
struct pf_track *pf_thread_track(struct pf_writer *writer, struct tsync_task *task)
{
	struct pf_task *own = pf_task(writer, task);

	if (own && !own->track)
		own->track =
			add_track(writer, task->machine,
				  describe_owner(writer, task->machine, task->tgid, &task->pid));
	return own ? own->track : NULL;
}

static inline u8 *begin_event(struct pf_writer *writer, s64 ns, u32 uuid, u32 type, size_t width,
			      u8 **start)
{
	u8 *p = proto_number(pf_begin(writer, width), PACKET_TIMESTAMP, ns);

	*start = proto_begin(p, PACKET_TRACK_EVENT, width);
	return proto_number(proto_number(*start, EVENT_TYPE, type), EVENT_TRACK, uuid);
}

static inline void end_event(struct pf_writer *writer, const struct pf_sequence *sequence,
			     u8 *start, u8 *p, size_t width)
{
	pf_end(writer, sequence, proto_end(start, p, width), width);
}

/* Without a @name, the innermost slice ends. */
static inline void put_edge(struct pf_writer *writer, const struct pf_track *track, s64 ns,
			    u32 name)
{
	u8 *start, *p = begin_event(writer, ns, track->uuid, name ? EVENT_BEGIN : EVENT_END,
				    PROTO_SMALL, &start);

	if (name)
		p = proto_number(p, EVENT_NAME_ID, name);
	end_event(writer, track->sequence, start, p, PROTO_SMALL);
}

void pf_push(struct pf_writer *writer, struct pf_track *track, u32 name, u8 kind)
{
	if (!track)
		return;
	if (tsync_push(&track->slices, (struct pf_slice){ name, kind }))
		writer->failed = true;
	else if (writer->open && track->slices.n <= MAX_DEPTH)
		put_edge(writer, track, writer->ns, name);
}

void pf_pop_to(struct pf_writer *writer, struct pf_track *track, size_t depth)
{
	for (; track && track->slices.n > depth; track->slices.n--) {
		if (writer->open && track->slices.n <= MAX_DEPTH)
			put_edge(writer, track, writer->ns, 0);
	}
}

void pf_open_tracks(struct pf_writer *writer)
{
	tsync_for_each_ptr(track, &writer->tracks) {
		for (size_t i = 0; i < MIN(track->slices.n, MAX_DEPTH); i++)
			put_edge(writer, track, writer->ns, track->slices.at[i].name);
	}
}

void pf_instant(struct pf_writer *writer, struct pf_track *track, s64 ns, const char *text,
		size_t size)
{
	u8 *start, *p;

	if (!track)
		return;
	p = begin_event(writer, ns, track->uuid, EVENT_INSTANT, PROTO_LARGE, &start);
	end_event(writer, track->sequence, start, pf_text(p, EVENT_NAME, text, size), PROTO_LARGE);
}

/* A process's own track is remembered under the name 0, which no counter has. */
static u32 counter_track(struct pf_writer *writer, const struct tsync_machine *machine, u32 tgid,
			 const char *name, size_t size)
{
	struct tsync_map *counters = &((struct pf_machine *)machine->user)->counters;
	u64 process = (u64)tgid << 32;
	u64 key = process |
		  pf_intern(writer, sequence_of(machine), INTERNED_NAME, name, size, NULL);
	u8 *start, *p;

	if (tsync_map_number(counters, key))
		return tsync_map_number(counters, key);
	if (tgid && !tsync_map_number(counters, process))
		pf_remember(writer, counters, process, describe_owner(writer, machine, tgid, NULL));
	p = pf_text(begin_track(writer, &start), TRACK_NAME, name, size);
	if (tgid)
		p = proto_number(p, TRACK_PARENT, tsync_map_number(counters, process));
	pf_remember(writer, counters, key,
		    end_track(writer, machine, start, proto_bytes(p, TRACK_COUNTER, "", 0)));
	return writer->last_uuid;
}

void pf_counter(struct pf_writer *writer, const struct tsync_machine *machine, u32 tgid, s64 ns,
		const char *name, size_t size, double value)
{
	u32 uuid = counter_track(writer, machine, tgid, name, size);
	u8 *start, *p = begin_event(writer, ns, uuid, EVENT_COUNTER, PROTO_SMALL, &start);

	end_event(writer, sequence_of(machine), start, proto_double(p, EVENT_VALUE, value),
		  PROTO_SMALL);
}

/* Delays overlap, so each has a track; the UI draws tracks of one name as one. */
void pf_put_delay(struct pf_writer *writer, const struct tsync_told_delay *delay)
{
	const struct tsync_export *export = writer->export;
	struct pf_track *track = pf_track(writer, export->trace->machines.at[0], "Delays");
	u8 *start, *p;

	if (!track)
		return;
	p = begin_event(writer, MAX(delay->from_ns, 0), track->uuid, EVENT_BEGIN, PROTO_LARGE,
			&start);
	p = proto_string(p, EVENT_NAME, delay->title);
	for (size_t i = 0; i < delay->nr_causes; i++) {
		u8 *annotation = proto_begin(p, EVENT_ANNOTATION, PROTO_LARGE);

		p = proto_string(annotation, ANNOTATION_NAME, delay->causes[i].label);
		p = proto_end(annotation, proto_number(p, ANNOTATION_INT, delay->causes[i].ns),
			      PROTO_LARGE);
	}
	end_event(writer, track->sequence, start, p, PROTO_LARGE);
	put_edge(writer, track, MAX(delay->to_ns, 0), 0);
}
