// SPDX-License-Identifier: GPL-2.0
/* What surrounds the records of a perf.data: its header, attributes and features. */
#include <stdio.h>
#include <stdlib.h>

#include "perf.h"

#define PIPE_HEADER_SIZE 16
#define MAX_ATTR_SIZE 4096
#define MAX_ATTRS 65536
#define STRING_ALIGN 64
/* Added to the host name, where `perf report --header` shows it and `perf inject` keeps it. */
#define HOST_TIME_NOTE " (on host time, by tsync)"

struct section {
	__le64 offset, size;
};

struct header {
	__le64 magic, size, attr_size;
	struct section attrs, data, event_types;
	u8 features[PERF_NR_FEATURES / 8];
};

static struct section section(u64 offset, u64 size)
{
	return (struct section){ __cpu_to_le64(offset), __cpu_to_le64(size) };
}

static bool has_feature(const struct header *header, unsigned int feature)
{
	return header->features[feature / 8] >> feature % 8 & 1;
}

static ssize_t change_hostname(struct perf_job *job, u8 *data, size_t size)
{
	char *hostname = job->foreign->retimer->hostname;
	const char *text = (char *)data + 4;
	size_t length;

	if (size < 4)
		return tsync_foreign_damaged("host name");
	length = strnlen(text, size - 4);
	if (memmem(text, length, HOST_TIME_NOTE, strlen(HOST_TIME_NOTE)))
		return tsync_fail("was corrected already");
	snprintf(hostname, TSYNC_NAME_SIZE, "%.*s", (int)length, text);
	length = roundup(strlen(hostname) + sizeof(HOST_TIME_NOTE), STRING_ALIGN);
	memset(put_le(data, length, 4), 0, length);
	sprintf((char *)data + 4, "%s" HOST_TIME_NOTE, hostname);
	return (ssize_t)(4 + length);
}

/* It ties the events' clock to the time of day. From now on both are the host's. */
static int change_clock_data(struct perf_job *job, u8 *data)
{
	struct tsync_retimer *retimer = job->foreign->retimer;
	enum tsync_clock clock = job->first.clock;

	if (!tsync_clock_map(retimer, clock))
		return -1;
	tsync_for_each_ptr(cpu, &retimer->host->cpus) {
		size_t n = tsync_partition(&cpu->samples, sample,
					   tsync_clock_value(sample, clock) <
						   (s64)job->first_sample);
		const struct tsync_clock_sample *sample;

		if (!cpu->samples.n)
			continue;
		sample = &cpu->samples.at[n ? n - 1 : 0];
		put_le(put_le(data + 8, sample->real_ns, 8), tsync_clock_value(sample, clock), 8);
		break;
	}
	return 0;
}

bool perf_feature_changes(u64 feature)
{
	return feature == PERF_FEATURE_HOSTNAME || feature == PERF_FEATURE_SAMPLE_TIME ||
	       feature == PERF_FEATURE_CLOCK_DATA;
}

ssize_t perf_change_feature(struct perf_job *job, u64 feature, u8 *data, size_t size)
{
	if (feature == PERF_FEATURE_HOSTNAME)
		return change_hostname(job, data, size);
	if (feature == PERF_FEATURE_SAMPLE_TIME && size >= 16 && get_le(data, 8))
		put_le(put_le(data, job->first_sample, 8), job->last_sample, 8);
	if (feature == PERF_FEATURE_CLOCK_DATA && size >= 24 && change_clock_data(job, data))
		return -1;
	return (ssize_t)size;
}

/* With a @source, the section is its ids. Together, sections cannot outgrow the file. */
static int copy_section(struct perf_job *job, struct section *where,
			const struct perf_source *source)
{
	u64 offset = __le64_to_cpu(where->offset), size = __le64_to_cpu(where->size);
	struct tsync_foreign *foreign = job->foreign;

	if (size > foreign->size - job->copied)
		return tsync_fail("is cut short");
	job->copied += size;
	*where = section(tsync_sink_size(foreign->sink), size);
	for (u64 done = 0, n; done < size; done += n) {
		n = MIN(size - done, sizeof(job->buffer));
		if (tsync_foreign_read(foreign, offset + done, job->buffer, n) ||
		    (source && perf_add_ids(job, source, job->buffer, n)))
			return -1;
		tsync_sink_write(foreign->sink, job->buffer, n);
	}
	return 0;
}

/* Each attribute ends with the section of its ids. */
static int copy_attrs(struct perf_job *job, struct header *header)
{
	u64 each = __le64_to_cpu(header->attr_size), size = __le64_to_cpu(header->attrs.size);
	struct tsync_foreign *foreign = job->foreign;
	u8 *attrs;
	int err;

	if (each <= sizeof(struct section) || each > MAX_ATTR_SIZE || size > foreign->size ||
	    size % each || size / each > MAX_ATTRS)
		return tsync_foreign_damaged("table of events");
	attrs = tsync_alloc(1, size);
	if (!attrs)
		return -1;
	err = tsync_foreign_read(foreign, __le64_to_cpu(header->attrs.offset), attrs, size);
	for (u8 *attr = attrs; !err && attr < attrs + size; attr += each) {
		u8 *end = attr + each - sizeof(struct section);
		struct perf_source source;
		struct section ids;

		memcpy(&ids, end, sizeof(ids));
		err = perf_add_attr(job, attr, end - attr, &source) ?:
			      copy_section(job, &ids, &source);
		memcpy(end, &ids, sizeof(ids));
	}
	header->attrs = section(tsync_sink_size(foreign->sink), size);
	tsync_sink_write(foreign->sink, attrs, size);
	free(attrs);
	return err;
}

/* Leaves it in the job's buffer, and gives its size. */
static ssize_t read_and_change(struct perf_job *job, unsigned int feature,
			       const struct section *where)
{
	u64 size = __le64_to_cpu(where->size);

	if (size > PERF_MAX_RECORD)
		return tsync_foreign_damaged("feature");
	if (tsync_foreign_read(job->foreign, __le64_to_cpu(where->offset), job->buffer, size))
		return -1;
	return perf_change_feature(job, feature, job->buffer, size);
}

/* After the records comes a section for each feature that the header names. */
static int read_feature_table(struct perf_job *job, const struct header *header,
			      struct section *features)
{
	u64 offset = __le64_to_cpu(header->data.offset) + __le64_to_cpu(header->data.size);

	for (unsigned int i = 0; i < PERF_NR_FEATURES; i++) {
		if (!has_feature(header, i))
			continue;
		if (tsync_foreign_read(job->foreign, offset, &features[i], sizeof(features[i])))
			return -1;
		offset += sizeof(features[i]);
	}
	/* The host name is needed first, to choose the guest. */
	if (has_feature(header, PERF_FEATURE_HOSTNAME) &&
	    read_and_change(job, PERF_FEATURE_HOSTNAME, &features[PERF_FEATURE_HOSTNAME]) < 0)
		return -1;
	return 0;
}

static int copy_features(struct perf_job *job, const struct header *header,
			 struct section *features)
{
	struct tsync_sink *sink = job->foreign->sink;
	u64 table = tsync_sink_size(sink);
	size_t n = 0;

	for (unsigned int i = 0; i < PERF_NR_FEATURES; i++) {
		if (has_feature(header, i))
			tsync_sink_write(sink, &features[i], sizeof(features[i]));
	}
	for (unsigned int i = 0; i < PERF_NR_FEATURES; i++) {
		ssize_t size;

		if (!has_feature(header, i))
			continue;
		size = perf_feature_changes(i) ? read_and_change(job, i, &features[i]) :
						 copy_section(job, &features[i], NULL);
		if (size < 0)
			return -1;
		if (perf_feature_changes(i)) {
			features[i] = section(tsync_sink_size(sink), size);
			tsync_sink_write(sink, job->buffer, size);
		}
		features[n++] = features[i];
	}
	tsync_sink_flush(sink);
	tsync_sink_write_at(sink, table, features, n * sizeof(*features));
	return 0;
}

static int copy_file(struct perf_job *job)
{
	struct tsync_sink *sink = job->foreign->sink;
	struct section features[PERF_NR_FEATURES];
	struct header header;
	u64 start;
	int err;

	if (tsync_foreign_read(job->foreign, 0, &header, sizeof(header)))
		return -1;
	if (__le64_to_cpu(header.size) != sizeof(header))
		return tsync_foreign_damaged("header");
	if (has_feature(&header, PERF_FEATURE_DIR_FORMAT))
		return tsync_fail(
			"is part of a directory from --threads, which cannot be rewritten");
	if (!header.data.size)
		return tsync_fail("is unfinished: perf record is still running, or was killed");
	tsync_sink_write(sink, &header, sizeof(header));
	if (read_feature_table(job, &header, features) || copy_attrs(job, &header))
		return -1;
	start = tsync_sink_size(sink);
	err = perf_copy_records(job, __le64_to_cpu(header.data.offset),
				__le64_to_cpu(header.data.size));
	header.data = section(start, tsync_sink_size(sink) - start);
	header.event_types = section(0, 0);
	header.features[PERF_FEATURE_COMPRESSED / 8] &= ~(1U << PERF_FEATURE_COMPRESSED % 8);
	err = err ?: copy_features(job, &header, features);
	if (!err)
		tsync_sink_write_at(sink, 0, &header, sizeof(header));
	return err;
}

static int copy(struct perf_job *job)
{
	u8 start[PIPE_HEADER_SIZE];

	if (tsync_foreign_read(job->foreign, 0, start, sizeof(start)))
		return -1;
	if (get_le(start + offsetof(struct header, size), 8) != sizeof(start))
		return copy_file(job);
	tsync_sink_write(job->foreign->sink, start, sizeof(start));
	return perf_copy_records(job, sizeof(start), job->foreign->size - sizeof(start));
}

int tsync_correlate_perf(struct tsync_foreign *foreign)
{
	struct perf_job *job = tsync_alloc(1, sizeof(*job));
	int err;

	if (!job)
		return -1;
	job->foreign = foreign;
	err = copy(job);
	for (size_t i = 0; job->sources.slots && i <= job->sources.mask; i++)
		free(job->sources.slots[i].value);
	free(job->sources.slots);
	ZSTD_freeDStream(job->zstd);
	free(job);
	return err;
}
