// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "changes.h"
#include "settings.h"

/* Over a hundred programs started on one CPU between two sweeps. */
#define BUFFER_SIZE (256 * 1024)
#define MAX_RECORD_SIZE (PATH_MAX + 256)

/* As perf_event_open(2) lays them out. Each record ends with its time. */
union record {
	struct {
		struct perf_event_header header;
		__u32 pid, parent; /* of a fork; otherwise the second is a thread */
		__u64 start, size, offset;
		union {
			struct {
				__u32 major, minor;
				__u64 inode, generation;
			};
			struct {
				__u8 build_id_size, unused[3], build_id[TSYNC_BUILD_ID_MAX];
			};
		};
		__u32 protection, flags;
		char path[];
	};
	char bytes[MAX_RECORD_SIZE];
};

struct buffer {
	struct perf_event_mmap_page *page;
	__u64 latest_ns;
	bool overran;
};

static struct buffer *buffers;
static size_t nr_buffers, turn;
static bool heard[TSYNC_MAX_CPUS];

static int watch_cpu(int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC_RAW,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.comm = 1,
		.task = 1,
		/* Nobody waits, so wake as seldom as perf allows. */
		.watermark = 1,
		.wakeup_watermark = BUFFER_SIZE,
	};
	int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	void *page;

	if (fd < 0)
		return errno == ENODEV ? 0 : -1; /* offline */
	/* The mapping keeps the event alive. */
	page = mmap(NULL, getpagesize() + BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (page == MAP_FAILED)
		return -1;
	buffers[nr_buffers++].page = page;
	heard[cpu] = true;
	return 0;
}

/* Opening an event interrupts its CPU, so isolated ones are left out. */
int tsync_changes_start(void)
{
	int nr_cpus = MIN(sysconf(_SC_NPROCESSORS_CONF), TSYNC_MAX_CPUS);

	buffers = calloc(nr_cpus, sizeof(*buffers));
	for (int cpu = 0; buffers && cpu < nr_cpus; cpu++) {
		if (tsync_may_interrupt(cpu) && watch_cpu(cpu))
			return -1;
	}
	return buffers ? 0 : -1;
}

bool tsync_changes_hears(unsigned int cpu)
{
	return cpu < TSYNC_MAX_CPUS && heard[cpu];
}

static void copy_out(const struct perf_event_mmap_page *page, void *to, size_t size)
{
	const char *data = (const char *)page + page->data_offset;
	size_t at = page->data_tail % BUFFER_SIZE, first = MIN(size, BUFFER_SIZE - at);

	memcpy(to, data + at, first);
	memcpy((char *)to + first, data, size - first);
}

static bool take_record(struct buffer *buffer, union record *record)
{
	struct perf_event_mmap_page *page = buffer->page;
	__u64 held = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail;
	size_t size;

	if (!held)
		return false;
	/* perf itself owns up to a loss only with the next record, which may never come. */
	buffer->overran |= held > BUFFER_SIZE - MAX_RECORD_SIZE;
	copy_out(page, record, sizeof(record->header));
	size = MIN(record->header.size, sizeof(*record));
	copy_out(page, record, size);
	memcpy(&buffer->latest_ns, record->bytes + size - sizeof(__u64), sizeof(__u64));
	__atomic_store_n(&page->data_tail, page->data_tail + record->header.size, __ATOMIC_RELEASE);
	return true;
}

static bool translate(const union record *record, struct tsync_change *change)
{
	struct tsync_map_note *note = &change->note;

	note->tgid = __cpu_to_le32(record->pid);
	switch (record->header.type) {
	case PERF_RECORD_FORK:
		note->change = TSYNC_MAP_FORK;
		note->parent = __cpu_to_le32(record->parent);
		return record->pid != record->parent;
	case PERF_RECORD_COMM:
		note->change = TSYNC_MAP_EXEC;
		return record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_MMAP2:
		note->change = TSYNC_MAP_ADD;
		note->start = __cpu_to_le64(record->start);
		note->size = __cpu_to_le64(record->size);
		note->offset = __cpu_to_le64(record->offset);
		change->path = record->path;
		if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			note->build_id_size = record->build_id_size;
			memcpy(note->build_id, record->build_id, sizeof(note->build_id));
		} else {
			change->inode = record->inode;
		}
		return true;
	default:
		return false;
	}
}

bool tsync_changes_next(struct tsync_change *change)
{
	static union record record;

	while (turn < nr_buffers) {
		struct buffer *buffer = &buffers[turn];
		bool taken = take_record(buffer, &record);

		*change = (struct tsync_change){ .path = "",
						 .note.raw_ns = __cpu_to_le64(buffer->latest_ns) };
		if (taken && translate(&record, change))
			return true;
		turn += !taken;
		if (!taken && buffer->overran) {
			buffer->overran = false;
			change->note.change = TSYNC_MAP_LOST;
			return true;
		}
	}
	turn = 0;
	return false;
}
