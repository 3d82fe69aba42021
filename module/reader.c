// SPDX-License-Identifier: GPL-2.0
/*
 * Reading the buffer file. sysfs has no open or release hook, so each struct file
 * gets a cursor at its first read. The cursor holds a reference to the file, and
 * is reaped once that is the only one. Writers wake nobody: a reader polls.
 */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "reader.h"
#include "stream.h"

#define MAX_READERS 64
#define SWEEP_INTERVAL_NS (100 * NSEC_PER_MSEC)
#define MIN_POLL_MS 1U
#define MAX_POLL_MS 20U
#define REAP_INTERVAL HZ
#define DRAIN_TIMEOUT HZ

/* kernfs lets one read at a time into each open file, so only @file needs a lock. */
struct cursor {
	struct file *file;
	struct tsync_stream *stream;
	loff_t stage_offset; /* in the file */
	unsigned int poll_ms;
	bool caught_up; /* the latest sweep ended after the last -EAGAIN */
	bool last_sweep; /* the latest sweep began with recording off */
	bool ended;
};

static void reap_work_fn(struct work_struct *work);

static struct cursor cursors[MAX_READERS];
static DEFINE_MUTEX(cursors_lock);
static DECLARE_DELAYED_WORK(reap_work, reap_work_fn);
static DECLARE_WAIT_QUEUE_HEAD(state_changed);
static bool recording, dismissed;

static void release(struct cursor *cursor)
{
	kvfree(cursor->stream);
	fput(cursor->file);
	memset(cursor, 0, sizeof(*cursor));
}

/* Frees the cursors of closed files. Returns how many are left, or left short of EOF. */
static unsigned int reap(bool count_ended)
{
	unsigned int left = 0;
	struct cursor *cursor;

	lockdep_assert_held(&cursors_lock);
	for (cursor = cursors; cursor < cursors + MAX_READERS; cursor++) {
		if (cursor->file && file_count(cursor->file) == 1)
			release(cursor);
		left += cursor->file && (count_ended || !READ_ONCE(cursor->ended));
	}
	return left;
}

static unsigned int lock_and_reap(bool count_ended)
{
	unsigned int left;

	mutex_lock(&cursors_lock);
	left = reap(count_ended);
	mutex_unlock(&cursors_lock);
	return left;
}

/* Unbound, so that it stays off isolated CPUs. */
static void schedule_reap(void)
{
	queue_delayed_work(system_unbound_wq, &reap_work, REAP_INTERVAL);
}

static void reap_work_fn(struct work_struct *work)
{
	if (lock_and_reap(true))
		schedule_reap();
}

unsigned int tsync_reader_count(void)
{
	return lock_and_reap(true);
}

static struct cursor *find(const struct file *file)
{
	struct cursor *cursor;

	for (cursor = cursors; cursor < cursors + MAX_READERS; cursor++) {
		if (cursor->file == file)
			return cursor;
	}
	return NULL;
}

static struct cursor *create(struct file *file)
{
	/* The stream holds kernel addresses. */
	int err = security_locked_down(LOCKDOWN_PERF);
	struct cursor *cursor;

	if (err)
		return ERR_PTR(err);
	if (reap(true) == MAX_READERS)
		return ERR_PTR(-EBUSY);
	cursor = find(NULL);
	cursor->stream = kvzalloc(tsync_stream_alloc_size(), GFP_KERNEL | __GFP_NOWARN);
	if (!cursor->stream)
		return ERR_PTR(-ENOMEM);
	cursor->file = get_file(file);
	cursor->poll_ms = MIN_POLL_MS;
	schedule_reap();
	return cursor;
}

/* A reader that cannot wait gets a sweep before each -EAGAIN, and so misses nothing. */
static bool sweep_is_due(const struct cursor *cursor, bool nonblock)
{
	return !cursor->stream->swept || (nonblock && !cursor->caught_up) ||
	       !READ_ONCE(recording) ||
	       ktime_get_raw_ns() - cursor->stream->watermark_ns >= SWEEP_INTERVAL_NS;
}

/* Returns 1 with bytes in the stage, 0 at the end of the stream, or an error. */
static int refill(struct cursor *cursor, bool nonblock)
{
	struct tsync_stream *stream = cursor->stream;

	cursor->stage_offset += stream->size;
	stream->size = 0;
	while (!READ_ONCE(dismissed)) {
		if (!stream->sweeping) {
			/* Pairs with tsync_reader_set_live(): once off, the rings are final. */
			bool off = !smp_load_acquire(&recording);

			WRITE_ONCE(cursor->ended, off && cursor->last_sweep);
			if (cursor->ended)
				break;
			if (nonblock && cursor->caught_up) {
				cursor->caught_up = false;
				return -EAGAIN;
			}
			if (sweep_is_due(cursor, nonblock)) {
				cursor->last_sweep = off;
				cursor->caught_up = nonblock;
				tsync_stream_start_sweep(stream);
			}
		}
		tsync_stream_fill(stream);
		if (stream->size > TSYNC_STAGE_SIZE / 2)
			cursor->poll_ms = max(cursor->poll_ms / 2, MIN_POLL_MS);
		if (stream->size)
			return 1;

		if (wait_event_interruptible_timeout(state_changed, !READ_ONCE(recording),
						     msecs_to_jiffies(cursor->poll_ms)) < 0)
			return -ERESTARTSYS;
		cursor->poll_ms = min(cursor->poll_ms + 1, MAX_POLL_MS);
	}
	return 0;
}

/*
 * A read never spans a refill, so its bytes are still staged if the caller could
 * not take them all and asks again, as sendfile() does. Other seeks are refused.
 */
ssize_t tsync_reader_read(struct file *file, char *to, loff_t offset, size_t size)
{
	struct cursor *cursor;
	size_t skip;
	int more;

	mutex_lock(&cursors_lock);
	cursor = find(file) ?: create(file);
	mutex_unlock(&cursors_lock);
	if (IS_ERR(cursor))
		return PTR_ERR(cursor);

	if (offset < cursor->stage_offset || offset > cursor->stage_offset + cursor->stream->size)
		return -ESPIPE;
	if (offset == cursor->stage_offset + cursor->stream->size) {
		more = refill(cursor, file->f_flags & O_NONBLOCK);
		if (more <= 0)
			return more;
	}
	skip = offset - cursor->stage_offset;
	size = min(size, cursor->stream->size - skip);
	memcpy(to, cursor->stream->stage + skip, size);
	return size;
}

void tsync_reader_set_live(bool live)
{
	/* Pairs with refill(). */
	smp_store_release(&recording, live);
	wake_up_all(&state_changed);
}

/* With recording off, gives readers a moment to drain, then ends their streams. */
void tsync_reader_dismiss(void)
{
	unsigned long deadline = jiffies + DRAIN_TIMEOUT;

	while (lock_and_reap(false) && time_before(jiffies, deadline))
		msleep(MAX_POLL_MS);
	WRITE_ONCE(dismissed, true);
}

/* Once the file is gone. */
void tsync_reader_exit(void)
{
	struct cursor *cursor;

	cancel_delayed_work_sync(&reap_work);
	for (cursor = cursors; cursor < cursors + MAX_READERS; cursor++) {
		if (cursor->file)
			release(cursor);
	}
}
