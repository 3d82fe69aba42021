// SPDX-License-Identifier: GPL-2.0
/* tsync dump: every event, one a line, as text or JSON. The event table drives both. */
#include <stdio.h>
#include <unistd.h>

#include "../../uapi/varint.h"
#include "../export/export.h"
#include "../lib/recording/annotation.h"
#include "../lib/recording/reasons.h"
#include "../lib/recording/sample.h"
#include "../lib/recording/tasks.h"
#include "cli.h"
#include "print.h"

#define BUFFER_SIZE (128 * 1024)
#define MAX_LINE (8192 + 2 * TSYNC_BLOCK_SIZE * TSYNC_ESCAPE_GROWTH)
#define TASK_COLUMNS 23

/* Output is printed in one style or the other, so that each function serves both. */
struct dump {
	bool json;
	unsigned int machine_columns;
	struct tsync_timeline *timeline;
	const struct tsync_event *event;
	const struct tsync_cpu *last_cpu,
		*other_cpu; /* of the latest event; and before it, of another */
	s64 last_ns, other_ns;
};

static char *print_key(const struct dump *dump, char *to, const char *key, size_t size)
{
	if (!dump->json) {
		*to++ = ' ';
		return PRINT_LITERAL(mempcpy(to, key, size), "=");
	}
	return PRINT_LITERAL(mempcpy(PRINT_LITERAL(to, ",\""), key, size), "\":");
}

#define KEY(dump, to, key) print_key(dump, to, key, sizeof(key) - 1)

static char *print_text(const struct dump *dump, char *to, const char *text, size_t size)
{
	if (!dump->json)
		return tsync_escape(to, text, size);
	return PRINT_LITERAL(tsync_escape_json(PRINT_LITERAL(to, "\""), text, size), "\"");
}

static char *print_string(const struct dump *dump, char *to, const char *text)
{
	return print_text(dump, to, text, strlen(text));
}

static char *print_value(const struct dump *dump, char *to, const struct tsync_field *field,
			 u64 value)
{
	const char *name;
	char hex[24];
	size_t size;

	switch (field->kind) {
	case TSYNC_SIGNED:
		return print_signed(to, tsync_unzigzag(value));
	case TSYNC_ADDRESS:
	case TSYNC_HEX:
		/* As text, since most JSON readers keep only 53 bits of a number. */
		value = field->kind == TSYNC_HEX ? value : (u64)tsync_unzigzag(value);
		return print_text(dump, to, hex, print_hex(hex, value) - hex);
	default:
		size = field->values ? tsync_value_name(field, value, &name) : 0;
		return size ? print_text(dump, to, name, size) : print_unsigned(to, value);
	}
}

/* The task behind `next_pid` is `next_comm`. */
static char *print_target(const struct dump *dump, char *to, const char *pid_key)
{
	size_t stem = strlen(pid_key) - strlen("pid");
	char key[32];

	to = print_key(dump, to, key, PRINT_LITERAL(mempcpy(key, pid_key, stem), "comm") - key);
	return print_string(dump, to, dump->event->target->comm);
}

static char *print_callers(const struct dump *dump, char *to)
{
	struct tsync_frame frames[TSYNC_MAX_FRAMES];
	unsigned int n = tsync_sample_frames(dump->event, frames);
	char hex[24];

	to = stpcpy(KEY(dump, to, "callers"), dump->json ? "[" : "");
	for (unsigned int i = 1; i < n; i++)
		to = print_text(dump, stpcpy(to, i > 1 ? "," : ""), hex,
				print_hex(hex, frames[i].address) - hex);
	return stpcpy(to, dump->json ? "]" : "");
}

/* In text the name stays in the mark, at the end of the line, where it cannot pass for a field. */
static char *print_annotation(const struct dump *dump, char *to)
{
	struct tsync_annotation mark;

	if (!tsync_annotation_parse(dump->event->text, dump->event->text_size, &mark))
		return to;
	to = print_string(dump, KEY(dump, to, "annotation"),
			  mark.kind == TSYNC_ANNOTATION_BEGIN ? "begin" :
			  mark.kind == TSYNC_ANNOTATION_END   ? "end" :
								"counter");
	if (dump->json && mark.name_size)
		to = print_text(dump, KEY(dump, to, "name"), mark.name, mark.name_size);
	if (mark.kind != TSYNC_ANNOTATION_COUNTER)
		return to;
	to = KEY(dump, to, "value");
	return to + sprintf(to, "%.15g", mark.value);
}

/* What an event means in the light of earlier ones. */
static char *print_context(const struct dump *dump, char *to)
{
	const struct tsync_event *event = dump->event;
	char buffer[TSYNC_REASON_SIZE];
	const char *name;

	if (tsync_has_stack(event))
		return event->text_size ? print_callers(dump, to) : to;
	if (event->type == TSYNC_EV_MARK)
		return print_annotation(dump, to);
	if (event->type == TSYNC_EV_IRQ_ENTRY) {
		name = tsync_irq_name(event->cpu->machine, event->field[0]);
		return name ? print_string(dump, KEY(dump, to, "name"), name) : to;
	}
	if ((event->type != TSYNC_EV_KVM_ENTRY && event->type != TSYNC_EV_KVM_EXIT) || !event->vcpu)
		return to;
	if (event->vcpu->isa != TSYNC_ISA_UNREADABLE)
		to = print_unsigned(KEY(dump, to, "vcpu"), event->vcpu->id);
	if (event->type == TSYNC_EV_KVM_ENTRY)
		return to;
	to = print_string(dump, KEY(dump, to, "reason"),
			  tsync_exit_name(event->vcpu->isa, event->field[0], buffer));
	return event->field[0] ? print_unsigned(KEY(dump, to, "code"), event->field[0] - 1) : to;
}

static char *print_fields(const struct dump *dump, char *to, const struct tsync_type_info *info)
{
	const struct tsync_event *event = dump->event;

	for (const struct tsync_field *field = info->fields; field->name; field++) {
		if (field->kind == TSYNC_INTERNAL)
			continue;
		to = print_key(dump, to, field->name, strlen(field->name));
		to = print_value(dump, to, field, event->field[field - info->fields]);
		if (field->kind == TSYNC_PID && event->target)
			to = print_target(dump, to, field->name);
	}
	return print_context(dump, to);
}

static char *print_error(const struct dump *dump, char *to)
{
	const struct tsync_event *event = dump->event;
	bool after_other = event->cpu == dump->last_cpu ? !!dump->other_cpu : !!dump->last_cpu;
	s64 other_ns = event->cpu == dump->last_cpu ? dump->other_ns : dump->last_ns;

	to = print_signed(KEY(dump, to, "error_ns"), event->span->error_ns);
	if ((after_other && event->ns - other_ns <= event->span->error_ns) ||
	    tsync_timeline_order_is_uncertain(dump->timeline, event))
		to = print_string(dump, KEY(dump, to, "order"), "uncertain");
	return to;
}

static char *print_json_head(const struct dump *dump, char *to, const char *name)
{
	const struct tsync_event *event = dump->event;

	to = print_signed(PRINT_LITERAL(to, "{\"ts\":"), event->ns);
	to = print_string(dump, KEY(dump, to, "machine"), event->cpu->machine->name);
	to = print_unsigned(KEY(dump, to, "cpu"), event->cpu->id);
	to = print_string(dump, KEY(dump, to, "event"), name);
	if (!event->task)
		return to;
	to = print_unsigned(KEY(dump, to, "pid"), event->task->pid);
	return print_string(dump, KEY(dump, to, "comm"), event->task->comm);
}

static char *print_text_head(const struct dump *dump, char *to, const char *name)
{
	const struct tsync_event *event = dump->event;
	u64 ns = event->ns < 0 ? -event->ns : event->ns;
	char *column;

	*to = '-';
	to = PRINT_LITERAL(print_unsigned(to + (event->ns < 0), ns / NSEC_PER_SEC), ".");
	to = PRINT_LITERAL(print_digits(to, ns % NSEC_PER_SEC, 9), " ");
	column = to + dump->machine_columns;
	to = print_padding(print_string(dump, to, event->cpu->machine->name), column);
	to = print_digits(PRINT_LITERAL(to, " ["), event->cpu->id, 3 + (event->cpu->id > 999));
	to = PRINT_LITERAL(to, "] ");
	column = to + TASK_COLUMNS;
	if (event->task) {
		to = PRINT_LITERAL(print_string(dump, to, event->task->comm), "-");
		to = print_unsigned(to, event->task->pid);
	} else {
		*to++ = '-';
	}
	return stpcpy(PRINT_LITERAL(print_padding(to, column), " "), name);
}

static char *print_event(const struct dump *dump, char *to, const struct tsync_type_info *info)
{
	const struct tsync_event *event = dump->event;

	to = (dump->json ? print_json_head : print_text_head)(dump, to, info->name);
	to = print_fields(dump, to, info);
	if (unlikely(event->span->error_ns))
		to = print_error(dump, to);
	/* Last, so that no text can pass for a field. */
	if (info->text)
		to = print_text(dump, print_key(dump, to, info->text, strlen(info->text)),
				event->text, event->text_size);
	return dump->json ? PRINT_LITERAL(to, "}\n") : PRINT_LITERAL(to, "\n");
}

static void print_events(struct dump *dump, const struct cli_args *args)
{
	static char buffer[BUFFER_SIZE + MAX_LINE];
	const struct tsync_event *event;
	char *to = buffer;

	while ((event = tsync_timeline_next(dump->timeline)) && event->ns <= args->to_ns) {
		const struct tsync_type_info *info = tsync_type_info(event->type);

		dump->event = event;
		if (info && event->ns >= args->from_ns && tsync_is_listed(event))
			to = print_event(dump, to, info);
		if (event->cpu != dump->last_cpu) {
			dump->other_cpu = dump->last_cpu;
			dump->other_ns = dump->last_ns;
			dump->last_cpu = event->cpu;
		}
		dump->last_ns = event->ns;
		if (to - buffer < BUFFER_SIZE)
			continue;
		if (fwrite(buffer, to - buffer, 1, stdout) != 1)
			return;
		to = buffer;
	}
	fwrite(buffer, 1, to - buffer, stdout);
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct dump dump = { .json = args->json };
	int status;

	if (!cli_may_stream(trace, args, &status))
		return status;
	/* A terminal or a pager shows the events themselves. */
	cli_show_progress(lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0 && !isatty(STDOUT_FILENO));
	dump.timeline = tsync_timeline_open(trace, TSYNC_WALK_ALL);
	if (!dump.timeline)
		return cli_fail();
	tsync_for_each_ptr(machine, &trace->machines)
		dump.machine_columns = MAX(dump.machine_columns, MIN(strlen(machine->name), 32));
	print_events(&dump, args);
	if (tsync_timeline_failed(dump.timeline))
		status = cli_fail();
	tsync_timeline_close(dump.timeline);
	return status;
}

const struct cli_command cli_dump = {
	.name = "dump",
	.summary = "print every event, in timeline order",
	.help = "Usage: tsync dump [OPTION]... FILE...\n"
		"Prints every event of a host and its guests, one a line, in timeline order.\n\n",
	.example = "tsync dump --from +1 --to +1.01 host.tsync guest.tsync",
	.run = run,
};
