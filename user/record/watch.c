// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "kallsyms.h"
#include "recorder.h"
#include "records.h"
#include "watch.h"

#define LOSS_REPORT_INTERVAL_NS 60000000000LL
/* What the steps return instead of an exit status. */
#define GO_ON (-1)

static volatile sig_atomic_t told_to_end;

static void on_signal(int signal)
{
	told_to_end = signal;
}

static double seconds(long long ns)
{
	return (double)ns / 1e9;
}

/* A timer fires when its stall is over, so the window reaches back by its lateness too. */
static void fire(struct tsync_watch *watch, long long late_ns)
{
	long long from_ns = watch->history.now_ns - late_ns - watch->before_ns;

	watch->from_ns = watch->pending ? MIN(watch->from_ns, from_ns) : from_ns;
	if (watch->pending)
		return;
	watch->pending = true;
	watch->trigger_ns = watch->history.now_ns;
	watch->due_ns = 0;
}

static void find_triggers(struct tsync_watch *watch, const struct tsync_piece *piece)
{
	struct tsync_records records;
	const __u64 *field = records.field;

	for (tsync_records_start(&records, piece); tsync_records_next(&records);) {
		size_t room = watch->pending ? 0 : sizeof(watch->cause);

		if (records.type == TSYNC_EV_TRIGGER) {
			long long late_ns = (long long)field[TSYNC_TRIGGER_LATE_NS];

			if (late_ns)
				snprintf(watch->cause, room, "CPU %u's timer was %.3f ms late",
					 __le16_to_cpu(piece->cpu), seconds(late_ns) * 1e3);
			else
				snprintf(watch->cause, room, "triggered by hand");
			fire(watch, late_ns);
		} else if (records.type == TSYNC_EV_BEACON_SEEN && !watch->pending &&
			   field[TSYNC_BEACON_FLAG_BITS] & TSYNC_BEACON_TRIGGER &&
			   tsync_trust_accepts(&watch->trust, field[TSYNC_BEACON_TGID],
					       watch->history.now_ns)) {
			snprintf(watch->cause, room, "triggered by VM %llu",
				 field[TSYNC_BEACON_TGID]);
			fire(watch, 0);
		}
	}
}

static unsigned long long room_on_disk(const struct tsync_series *series)
{
	return series->max_size - MIN(series->size, series->max_size);
}

static bool is_full(const struct tsync_series *series)
{
	if (series->count >= series->max_count)
		tsync_complain("%s: --max-count %llu is reached", series->path, series->max_count);
	else if (!room_on_disk(series))
		tsync_complain("%s: --max-size is reached", series->path);
	else
		return false;
	return true;
}

/* Gives up the time before the trigger, half at a time, until the window fits. */
static struct tsync_window shorten(const struct tsync_watch *watch, struct tsync_window window)
{
	long long reach_ns = watch->trigger_ns - window.start_ns;

	while (window.size > room_on_disk(&watch->series) && reach_ns > 0) {
		reach_ns /= 2;
		window = tsync_history_window(&watch->history, watch->trigger_ns - reach_ns);
	}
	return window;
}

static int write_piece(void *output, const struct tsync_piece *piece)
{
	return tsync_output_write(output, piece) ?: tsync_kallsyms_add(output, piece);
}

/* Once its name is printed, a snapshot survives the crash that it may have foretold. */
static int write_window(struct tsync_watch *watch, const struct tsync_window *window)
{
	struct tsync_output *output = &watch->output;
	int err;

	if (tsync_output_open(output, watch->series.next))
		return -1;
	output->max_size = room_on_disk(&watch->series);
	err = tsync_history_write(&watch->history, window, write_piece, output);
	/* The events are known to fit. The names of functions get what room is left. */
	if (!err && tsync_kallsyms_add(output, NULL) && !output->full)
		err = -1;
	if (!err && (fflush(output->file) || fsync(fileno(output->file))))
		err = tsync_complain("%s: %m", output->path);
	if (tsync_output_close(output) || err)
		return -1;
	printf("%s: %s\n", output->path, watch->cause);
	fflush(stdout);
	return 0;
}

static int save(struct tsync_watch *watch)
{
	struct tsync_window whole = tsync_history_window(&watch->history, watch->from_ns), window;
	struct tsync_series *series = &watch->series;
	long long start_ns;

	watch->pending = false;
	if (tsync_series_survey(series) || is_full(series))
		return TSYNC_FAILED;
	window = shorten(watch, whole);
	if (window.size > room_on_disk(series))
		return tsync_complain("%s, but --max-size leaves no room for %llu bytes: not saved",
				      watch->cause, window.size);
	if (write_window(watch, &window))
		return TSYNC_FAILED;

	if (window.lost)
		tsync_complain("%s: lacks %llu lost records", series->next, window.lost);
	start_ns = MAX(window.start_ns, watch->history.kept_since_ns);
	if (start_ns > MAX(watch->from_ns, 0))
		tsync_complain("%s: %s left room for only %.1f s before the trigger", series->next,
			       window.size < whole.size ? "--max-size" : "--memory",
			       seconds(MAX(watch->trigger_ns - start_ns, 0)));
	series->count++;
	series->size += watch->output.size;
	if (window.size < whole.size || watch->output.full)
		series->size = series->max_size;
	return is_full(series) ? TSYNC_DONE : GO_ON;
}

static void report_loss(struct tsync_watch *watch)
{
	if (watch->history.lost == watch->lost_said)
		return;
	tsync_complain(
		"fell behind and lost %llu records, with any triggers among them: raise buffer_kb",
		watch->history.lost - watch->lost_said);
	watch->lost_said = watch->history.lost;
	watch->lost_said_ns = watch->history.now_ns;
}

static int end_sweep(struct tsync_watch *watch, const struct tsync_piece *piece)
{
	struct tsync_history *history = &watch->history;

	if (!history->now_ns)
		tsync_complain("waiting for triggers");
	history->now_ns = (long long)tsync_watermark_ns(piece);
	if (!watch->lost_said || history->now_ns - watch->lost_said_ns >= LOSS_REPORT_INTERVAL_NS)
		report_loss(watch);
	tsync_trust_expire(&watch->trust);

	if (!watch->pending)
		return GO_ON;
	/* This sweep may have begun before the trigger, so even --after 0 waits for the next. */
	if (!watch->due_ns)
		watch->due_ns = history->now_ns + watch->after_ns + 1;
	return history->now_ns >= watch->due_ns ? save(watch) : GO_ON;
}

static int take(struct tsync_watch *watch, const struct tsync_piece *piece)
{
	if (piece->kind == TSYNC_PIECE_WATERMARK)
		return end_sweep(watch, piece);
	if (piece->kind != TSYNC_PIECE_BLOCK)
		return GO_ON;
	piece = tsync_history_add(&watch->history, piece);
	if (!piece)
		return TSYNC_FAILED;
	/* Triggers in the first sweep fired before we started. */
	if (piece->ring == TSYNC_RING_SYNC && watch->history.now_ns)
		find_triggers(watch, piece);
	return GO_ON;
}

/* A read returns at every sweep. The one under way may be older than a signal; the next is not. */
static int follow(struct tsync_watch *watch, struct tsync_input *input)
{
	enum tsync_input_status status = TSYNC_INPUT_AGAIN;
	struct tsync_piece *piece;
	int sweeps_left = 2, result;

	while (sweeps_left && (status = tsync_input_next(input, &piece)) < TSYNC_INPUT_END) {
		if (status == TSYNC_INPUT_AGAIN)
			continue;
		result = take(watch, piece);
		if (result != GO_ON)
			return result;
		sweeps_left -= told_to_end && piece->kind == TSYNC_PIECE_WATERMARK;
	}
	if (watch->pending && save(watch) == TSYNC_FAILED)
		return TSYNC_FAILED;
	if (status == TSYNC_INPUT_END && !told_to_end)
		return tsync_complain(
			"recording is off, or the module unloaded: no trigger can fire");
	return status == TSYNC_INPUT_ERROR ? TSYNC_FAILED : TSYNC_DONE;
}

int tsync_watch_run(struct tsync_watch *watch, struct tsync_input *input)
{
	sigset_t signals;
	int status;

	if (tsync_series_survey(&watch->series))
		return TSYNC_FAILED;
	if (is_full(&watch->series))
		return tsync_complain("move the earlier snapshots away, or raise the cap");
	tsync_ending_signals(&signals);
	tsync_catch_signals(&signals, on_signal, SA_RESTART);
	/* Snapshots are worth more than the messages about them. */
	signal(SIGPIPE, SIG_IGN);
	status = follow(watch, input);
	report_loss(watch);
	tsync_history_free(&watch->history);
	return status;
}
