/* SPDX-License-Identifier: GPL-2.0 */
/* perf.data, as the kernel's tools/perf/Documentation/perf.data-file-format.txt describes it. */
#ifndef TSYNC_PERF_H
#define TSYNC_PERF_H

#include <zstd.h>

#include "../export/bytes.h"
#include "correlate.h"

#define PERF_MAX_RECORD 65535
#define PERF_BUFFER_SIZE (256 * 1024)

enum perf_feature {
	PERF_FEATURE_HOSTNAME = 3,
	PERF_FEATURE_SAMPLE_TIME = 21,
	PERF_FEATURE_DIR_FORMAT = 24,
	PERF_FEATURE_COMPRESSED = 27,
	PERF_FEATURE_CLOCK_DATA = 29,
	PERF_NR_FEATURES = 256,
};

/* Byte offsets, or 0 for none: in a sample from its start, in other records from their end. */
struct perf_places {
	u8 tid, time, id, cpu;
	u8 size; /* the least that a record with these can have */
};

/* One event, on one CPU if it has an id. */
struct perf_source {
	struct perf_places sample, other;
	enum tsync_clock clock;
	u32 cpu;
};

struct perf_job {
	struct tsync_foreign *foreign;
	struct perf_source first;
	size_t nr_attrs;
	struct tsync_map sources; /* by id */
	u64 first_sample, last_sample;
	u64 copied; /* of the sections around the records */
	u64 payload_left; /* of a record whose size does not count it */
	ZSTD_DStream *zstd;
	size_t inflated_size;
	u8 inflated[PERF_BUFFER_SIZE], buffer[PERF_BUFFER_SIZE];
};

/* @size is how much of the attribute there is to read. */
int perf_add_attr(struct perf_job *job, const u8 *attr, size_t size, struct perf_source *source);
int perf_add_ids(struct perf_job *job, const struct perf_source *source, const u8 *ids,
		 size_t size);

/* Converts the records in a part of the file. */
int perf_copy_records(struct perf_job *job, u64 offset, u64 size);

bool perf_feature_changes(u64 feature);
/* In place, with room to grow. Gives the new size, or -1. */
ssize_t perf_change_feature(struct perf_job *job, u64 feature, u8 *data, size_t size);

#endif
