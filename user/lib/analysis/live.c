// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../clocks/open.h"
#include "../recording/tasks.h"
#include "../timeline/timeline.h"
#include "live.h"
#include "vcpus.h"

#define MAX_INTERVAL_SIZE (1 << 30)

static int open_file(struct tsync_live *live)
{
	int fd = memfd_create("tsync", MFD_CLOEXEC);

	live->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (live->file)
		return 0;
	tsync_fail("cannot make a file in memory: %m");
	close(fd);
	return -1;
}

int tsync_live_add(struct tsync_live *live, const struct tsync_piece *piece)
{
	if (!live->file && open_file(live))
		return -1;
	live->size += tsync_piece_size(piece);
	if (live->size > MAX_INTERVAL_SIZE)
		return tsync_fail("an interval is over the limit of 1 GiB: choose a shorter one");
	if (fwrite(piece, tsync_piece_size(piece), 1, live->file) != 1)
		return tsync_fail("cannot keep the stream in memory: %m");
	return 0;
}

/* A block that has just been opened may have no clock sample yet, hence @blocks. */
static int add_context(struct tsync_live *live, const struct tsync_ring_data *ring, u32 blocks)
{
	u8 bytes[TSYNC_PIECE_MAX];
	struct tsync_piece *piece = (void *)bytes;

	tsync_for_each(chunk, &ring->chunks) {
		if (tsync_last(&ring->chunks)->seq - chunk->seq >= blocks)
			continue;
		memcpy(piece, chunk->data - sizeof(*piece), sizeof(*piece) + chunk->length);
		piece->flags |= TSYNC_PIECE_CONTEXT;
		tsync_piece_seal(piece);
		if (tsync_live_add(live, piece))
			return -1;
	}
	return 0;
}

/* The module states each name only a few times per turn of a ring. */
static int inherit_names(struct tsync_machine *machine, const struct tsync_machine *past)
{
	tsync_for_each_ptr(old, &past->tasks) {
		struct tsync_task *task;

		if (!old->named || !old->pid || old->dead)
			continue;
		task = tsync_task_get(machine->cpus.at[0], old->pid);
		if (!task)
			return -1;
		task->tgid = old->tgid;
		task->prio = old->prio;
		task->named = true;
		memcpy(task->comm, old->comm, sizeof(task->comm));
	}
	tsync_for_each_slot(slot, &past->irq_names) {
		struct tsync_event event = { .field = { slot->key }, .text = slot->value };

		event.text_size = strlen(slot->value);
		if (tsync_irq_rename(machine, &event))
			return -1;
	}
	return 0;
}

static int walk(struct tsync_interval *interval, const struct tsync_interval *past)
{
	struct tsync_timeline *timeline = tsync_timeline_open(interval->trace, TSYNC_WALK_LOOSE);
	struct tsync_account *account = &interval->account;
	int err;

	err = !timeline ||
	      tsync_account_begin(account, interval->trace, TSYNC_MIN_NS, TSYNC_MAX_NS);
	if (!err && past)
		err = inherit_names(interval->trace->machines.at[0], past->trace->machines.at[0]) ||
		      tsync_vcpus_resume(&account->activity, &past->account.activity);
	err = err || tsync_account_walk(account, timeline) || tsync_timeline_verdict(timeline) ||
	      tsync_account_end(account);
	tsync_timeline_close(timeline);
	return err;
}

static void free_interval(struct tsync_interval *interval)
{
	tsync_account_free(&interval->account);
	tsync_trace_close(interval->trace);
	interval->trace = NULL;
}

/* The mapping keeps the file's bytes once it is closed. */
static struct tsync_trace *open_trace(struct tsync_live *live)
{
	const char *path = live->path;
	struct tsync_trace *trace = NULL;

	snprintf(live->path, sizeof(live->path), "/proc/self/fd/%d", fileno(live->file));
	if (fflush(live->file))
		tsync_fail("cannot keep the stream in memory: %m");
	else
		trace = tsync_trace_open(&path, 1, 0);
	fclose(live->file);
	live->file = NULL;
	live->size = 0;
	return trace;
}

const struct tsync_account *tsync_live_turn(struct tsync_live *live,
					    const struct tsync_piece *watermark)
{
	struct tsync_interval *past = live->latest;
	struct tsync_interval *next = &live->intervals[past == live->intervals];

	if (tsync_live_add(live, watermark))
		return NULL;
	next->trace = open_trace(live);
	if (!next->trace || walk(next, past))
		return NULL;
	if (past)
		free_interval(past);
	live->latest = next;
	tsync_for_each_ptr(cpu, &tsync_last(&next->trace->machines)[0]->cpus) {
		if (add_context(live, &cpu->rings[TSYNC_RING_MAIN], 1) ||
		    add_context(live, &cpu->rings[TSYNC_RING_SYNC], 2))
			return NULL;
	}
	return tsync_live_add(live, watermark) ? NULL : &next->account;
}

void tsync_live_free(struct tsync_live *live)
{
	if (live->file)
		fclose(live->file);
	for (size_t i = 0; i < ARRAY_SIZE(live->intervals); i++)
		free_interval(&live->intervals[i]);
}
