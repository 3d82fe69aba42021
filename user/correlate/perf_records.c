// SPDX-License-Identifier: GPL-2.0
/* The records of a perf.data. They keep their order; compressed ones are written plain. */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <time.h>

#include "perf.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define ATTR_FIELD(attr, name)                                  \
	get_le((attr) + offsetof(struct perf_event_attr, name), \
	       sizeof((struct perf_event_attr){}.name))
#define ATTR_FLAGS 40
#define FLAG_SAMPLE_ID_ALL (1ULL << 18)
#define FLAG_USE_CLOCKID (1ULL << 25)
#define AUXTRACE_INTEL_PT 1
#define MAX_IDS (1 << 22)

/* The records that perf itself adds. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_COMPRESSED2 = 83,
};

static const u64 sample_order[] = { PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,   PERF_SAMPLE_TID,
				    PERF_SAMPLE_TIME,	    PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
				    PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,  0 };
static const u64 trailer_order[] = { PERF_SAMPLE_IDENTIFIER,
				     PERF_SAMPLE_CPU,
				     PERF_SAMPLE_STREAM_ID,
				     PERF_SAMPLE_ID,
				     PERF_SAMPLE_TIME,
				     PERF_SAMPLE_TID,
				     0 };

/* The header, and the last word of a record, both put the first field at 8. */
static struct perf_places find_places(const u64 *order, u64 type)
{
	struct perf_places places = { .size = HEADER_SIZE };

	for (; *order; order++) {
		if (!(type & *order))
			continue;
		if (*order == PERF_SAMPLE_TID)
			places.tid = places.size;
		if (*order == PERF_SAMPLE_TIME)
			places.time = places.size;
		if (*order == PERF_SAMPLE_CPU)
			places.cpu = places.size;
		if (*order & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) && !places.id)
			places.id = places.size;
		places.size += 8;
	}
	return places;
}

static int find_clock(const u8 *attr, size_t size, enum tsync_clock *clock)
{
	static const int ids[] = { [TSYNC_CLK_MONO] = CLOCK_MONOTONIC,
				   [TSYNC_CLK_RAW] = CLOCK_MONOTONIC_RAW,
				   [TSYNC_CLK_BOOT] = CLOCK_BOOTTIME,
				   [TSYNC_CLK_REAL] = CLOCK_REALTIME };

	*clock = TSYNC_CLK_LOCAL;
	if (!(get_le(attr + ATTR_FLAGS, 8) & FLAG_USE_CLOCKID))
		return 0;
	if (size < PERF_ATTR_SIZE_VER3)
		return tsync_foreign_damaged("event attribute");
	for (*clock = TSYNC_CLK_MONO; *clock < ARRAY_SIZE(ids); ++*clock) {
		if (ids[*clock] == (int)ATTR_FIELD(attr, clockid))
			return 0;
	}
	return tsync_fail("is timed by clock %d, which tsync does not sample",
			  (int)ATTR_FIELD(attr, clockid));
}

int perf_add_attr(struct perf_job *job, const u8 *attr, size_t size, struct perf_source *source)
{
	bool trailers;
	u64 type;

	if (size < PERF_ATTR_SIZE_VER0)
		return tsync_foreign_damaged("event attribute");
	type = ATTR_FIELD(attr, sample_type);
	trailers = get_le(attr + ATTR_FLAGS, 8) & FLAG_SAMPLE_ID_ALL;
	*source = (struct perf_source){ .sample = find_places(sample_order, type),
					.other = find_places(trailer_order, trailers ? type : 0),
					.cpu = TSYNC_NO_CPU };
	if (find_clock(attr, size, &source->clock))
		return -1;
	if (!job->nr_attrs++)
		job->first = *source;
	return 0;
}

int perf_add_ids(struct perf_job *job, const struct perf_source *source, const u8 *ids, size_t size)
{
	for (size_t i = 0; i + 8 <= size; i += 8) {
		struct perf_source *copy = tsync_map_get(&job->sources, get_le(ids + i, 8));

		if (job->sources.n == MAX_IDS)
			return tsync_fail("has more than %d event ids", MAX_IDS);
		copy = copy ?: tsync_alloc(1, sizeof(*copy));
		if (!copy || tsync_map_set(&job->sources, get_le(ids + i, 8), copy))
			return -1;
		*copy = *source;
	}
	return 0;
}

static u8 *field_at(u8 *record, size_t size, bool is_sample, u8 place)
{
	return is_sample ? record + place : record + size - place;
}

/* All events keep their id in the same place. Records that perf made up have id 0. */
static const struct perf_source *source_of(struct perf_job *job, u8 *record, size_t size,
					   bool is_sample)
{
	u8 place = is_sample ? job->first.sample.id : job->first.other.id;
	u64 id = place && place + 8U <= size ? get_le(field_at(record, size, is_sample, place), 8) :
					       0;
	const struct perf_source *source = id ? tsync_map_get(&job->sources, id) : NULL;

	return source ?: job->nr_attrs == 1 || (job->nr_attrs && !id) ? &job->first : NULL;
}

/* Where some records repeat their time. */
static size_t second_time(u32 type)
{
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
		return HEADER_SIZE + 16;
	return type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE ? HEADER_SIZE : 0;
}

/* Zero, and the values at the very top that off-CPU samples use, are not times. */
static int retime_record(struct perf_job *job, u32 type, u8 *record, size_t size)
{
	bool is_sample = type == PERF_RECORD_SAMPLE;
	const struct perf_source *source = source_of(job, record, size, is_sample);
	const struct perf_places *places;
	size_t second = second_time(type);
	struct tsync_clock_map *map;
	u32 cpu, tid = TSYNC_NO_PID;
	u64 before, after;
	u8 *time;

	if (!source)
		return tsync_foreign_damaged("event id");
	places = is_sample ? &source->sample : &source->other;
	if (size < places->size + second)
		return tsync_foreign_damaged("record size");
	if (!places->time && !second)
		return 0;
	time = places->time ? field_at(record, size, is_sample, places->time) : record + second;
	before = get_le(time, 8);
	if ((s64)before <= 0)
		return 0;
	cpu = places->cpu ? get_le(field_at(record, size, is_sample, places->cpu), 4) : source->cpu;
	if (places->tid)
		tid = get_le(field_at(record, size, is_sample, places->tid) + 4, 4);
	map = tsync_clock_map(job->foreign->retimer, source->clock);
	if (!map)
		return -1;
	after = tsync_retime(map, cpu, tid, before);
	put_le(time, after, 8);
	if (second && places->time && get_le(record + second, 8))
		put_le(record + second, get_le(record + second, 8) + after - before, 8);
	if (is_sample) {
		job->first_sample = MIN(job->first_sample ?: after, after);
		job->last_sample = MAX(job->last_sample, after);
	}
	return 0;
}

static int take_attr(struct perf_job *job, const u8 *body, size_t size)
{
	size_t attr_size = size >= 8 ? ATTR_FIELD(body, size) : 0;
	struct perf_source source;

	return perf_add_attr(job, body, attr_size <= size ? attr_size : 0, &source) ?:
		       perf_add_ids(job, &source, body + attr_size, size - attr_size);
}

/* Each entry is an id, an index, a CPU and a thread. */
static void take_id_index(struct perf_job *job, const u8 *body, size_t size)
{
	for (u64 i = 0; 8 + 32 * (i + 1) <= size && i < get_le(body, 8); i++) {
		const u8 *entry = body + 8 + 32 * i;
		struct perf_source *source = tsync_map_get(&job->sources, get_le(entry, 8));

		if (source)
			source->cpu = get_le(entry + 16, 4);
	}
}

static int take_feature(struct perf_job *job, u8 *record, size_t *size)
{
	const size_t head = HEADER_SIZE + 8;
	u64 feature = *size >= head ? get_le(record + HEADER_SIZE, 8) : 0;
	ssize_t changed;

	if (feature == PERF_FEATURE_COMPRESSED)
		*size = 0;
	if (!perf_feature_changes(feature))
		return 0;
	changed = perf_change_feature(job, feature, record + head, *size - head);
	*size = head + changed;
	put_le(record + offsetof(struct perf_event_header, size), *size, 2);
	return changed < 0 ? -1 : 0;
}

/* Sets @size to 0 to drop the record. */
static int take_own_record(struct perf_job *job, u32 type, u8 *record, size_t *size)
{
	size_t body_size = *size - HEADER_SIZE;
	u8 *body = record + HEADER_SIZE;
	u32 word = body_size >= 4 ? get_le(body, 4) : 0;

	switch (type) {
	case RECORD_ATTR:
		return take_attr(job, body, body_size);
	case RECORD_TRACING_DATA:
		job->payload_left = word;
		return 0;
	case RECORD_FINISHED_ROUND:
		tsync_retime_end_round(job->foreign->retimer);
		return 0;
	case RECORD_ID_INDEX:
		take_id_index(job, body, body_size);
		return 0;
	case RECORD_AUXTRACE_INFO:
	case RECORD_AUXTRACE:
		if (type == RECORD_AUXTRACE_INFO && word == AUXTRACE_INTEL_PT)
			return TSYNC_IS_INTEL_PT;
		return tsync_fail("holds a hardware trace, whose timestamps cannot be rewritten");
	case RECORD_TIME_CONV: /* from the guest's counter to the guest's time */
		*size = 0;
		return 0;
	case RECORD_FEATURE:
		return take_feature(job, record, size);
	default:
		return 0;
	}
}

static int take_records(struct perf_job *job, u8 *data, size_t *size);

/* The pieces are one zstd stream, and a record may straddle two of them. */
static int inflate(struct perf_job *job, u32 type, const u8 *body, size_t size)
{
	ZSTD_inBuffer in = { body, size };
	bool full;
	int err;

	if (type == RECORD_COMPRESSED2) {
		if (size < 8 || get_le(body, 8) > size - 8)
			return tsync_foreign_damaged("compressed record");
		in = (ZSTD_inBuffer){ body + 8, get_le(body, 8) };
	}
	job->zstd = job->zstd ?: ZSTD_createDStream();
	if (!job->zstd)
		return tsync_fail("out of memory");
	do {
		ZSTD_outBuffer out = { job->inflated, sizeof(job->inflated), job->inflated_size };

		if (ZSTD_isError(ZSTD_decompressStream(job->zstd, &out, &in)))
			return tsync_foreign_damaged("compressed record");
		full = out.pos == out.size;
		job->inflated_size = out.pos;
		err = take_records(job, job->inflated, &job->inflated_size);
	} while (!err && (full || in.pos < in.size));
	return err;
}

static int take_record(struct perf_job *job, const u8 *record, size_t size, bool inflated)
{
	struct tsync_sink *sink = job->foreign->sink;
	u32 type = get_le(record, 4);
	int err;

	if (size < HEADER_SIZE || (inflated && type >= RECORD_ATTR))
		return tsync_foreign_damaged("record");
	if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
		return inflate(job, type, record + HEADER_SIZE, size - HEADER_SIZE);
	memcpy(sink->p, record, size);
	err = type < RECORD_ATTR ? retime_record(job, type, sink->p, size) :
				   take_own_record(job, type, sink->p, &size);
	if (!err)
		tsync_sink_advance(sink, sink->p + size);
	return err;
}

/* Leaves the start of an incomplete record in @data, and its size in @size. */
static int take_records(struct perf_job *job, u8 *data, size_t *size)
{
	size_t done = 0, n;
	int err = 0;

	for (; !err && done < *size; done += n) {
		if (unlikely(job->payload_left)) {
			n = MIN(job->payload_left, *size - done);
			tsync_sink_write(job->foreign->sink, data + done, n);
			job->payload_left -= n;
			continue;
		}
		if (*size - done < HEADER_SIZE)
			break;
		n = get_le(data + done + offsetof(struct perf_event_header, size), 2);
		if (n > *size - done)
			break;
		err = take_record(job, data + done, n, data == job->inflated);
	}
	*size -= done;
	memmove(data, data + done, *size);
	return err;
}

int perf_copy_records(struct perf_job *job, u64 offset, u64 size)
{
	size_t held = 0;

	for (u64 done = 0, n; done < size; done += n) {
		int err;

		n = MIN(size - done, sizeof(job->buffer) - held);
		if (tsync_foreign_read(job->foreign, offset + done, job->buffer + held, n))
			return -1;
		held += n;
		err = take_records(job, job->buffer, &held);
		if (err)
			return err;
	}
	return held || job->payload_left ? tsync_fail("is cut short") : 0;
}
