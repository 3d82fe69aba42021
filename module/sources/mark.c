// SPDX-License-Identifier: GPL-2.0
/* Marks: lines of text that a program puts into the trace. */
#include <linux/printk.h>

#include "../writer.h"
#include "mark.h"

/* Takes the next line from between *@text and @end, and returns its size without the line end. */
static size_t take_line(const char **text, const char *end)
{
	const char *start = *text;
	const char *stop = memchr(start, '\n', end - start) ?: end;

	*text = stop + 1;
	return stop - start - (stop > start && stop[-1] == '\r');
}

static bool write_line(const char *line, size_t size)
{
	u64 pid = current->pid;
	struct tsync_cpu *cpu;
	unsigned long flags;
	bool on;

	local_irq_save(flags);
	cpu = this_cpu_ptr(tsync_cpus);
	on = tsync_begin(cpu, TSYNC_NAME_ROOM + TSYNC_RECORD_ROOM(1, size));
	if (on) {
		tsync_state_task(cpu, current);
		tsync_write(cpu, TSYNC_EV_MARK, &pid, 1, line, size);
	}
	local_irq_restore(flags);
	return on;
}

/* Each line is one mark. If any is too long, none is written. */
int tsync_mark(const char *text, size_t size)
{
	const char *end = text + size;
	const char *next = text;

	while (next < end) {
		if (take_line(&next, end) > TSYNC_MAX_TEXT) {
			pr_err_ratelimited("mark: a line may have at most %d bytes\n",
					   TSYNC_MAX_TEXT);
			return -EMSGSIZE;
		}
	}
	for (next = text; next < end; text = next) {
		if (!write_line(text, take_line(&next, end))) {
			pr_err_ratelimited("mark: recording is off; write 1 to enable\n");
			return -EBADF;
		}
	}
	return 0;
}
