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

/* A few words from the event table, ready to be copied whole. */
struct label {
	char text[47];
	u8 size;
};

struct labels {
	struct label event;
	struct label keys[TSYNC_MAX_FIELDS], target_keys[TSYNC_MAX_FIELDS];
};

/* Output is printed in one style or the other, so that each function serves both. */
struct dump {
	bool json;
	unsigned int machine_columns;
	struct tsync_timeline *timeline;
	const struct tsync_event *event;
	const struct tsync_cpu *last_cpu,
		*other_cpu; /* of the latest event; and before it, of another */
	s64 last_ns, other_ns;
	struct labels labels[UINT8_MAX + 1]; /* by type */
};

static inline char *print_key(const struct dump *dump, char *to, const char *key, size_t size)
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

/* For the names of tasks and machines, which have TSYNC_SHORT_TEXT bytes or more. */
static inline char *print_name(const struct dump *dump, char *to, const char *name)
{
	int length = tsync_plain_length(name);

	if (unlikely(length < 0))
		return print_string(dump, to, name);
	*to = '"';
	to += dump->json;
	memcpy(to, name, TSYNC_SHORT_TEXT);
	to[length] = '"';
	return to + length + dump->json;
}

static inline char *print_label(char *to, const struct label *label)
{
	memcpy(to, label, sizeof(*label));
	return to + label->size;
}

static void end_label(struct label *label, const char *end)
{
	label->size = end - label->text;
}

static void make_labels(const struct dump *dump, struct labels *labels,
			const struct tsync_type_info *info)
{
	char *to = labels->event.text, key[32];

	to = dump->json ? KEY(dump, to, "event") : PRINT_LITERAL(to, " ");
	end_label(&labels->event, print_string(dump, to, info->name));
	for (size_t i = 0; info->fields[i].name; i++) {
		const char *name = info->fields[i].name;
		size_t size = strlen(name);

		end_label(&labels->keys[i], print_key(dump, labels->keys[i].text, name, size));
		if (info->fields[i].kind != TSYNC_PID)
			continue;
		/* The task behind `next_pid` is `next_comm`. */
		size = snprintf(key, sizeof(key), "%.*scomm", (int)(size - strlen("pid")), name);
		end_label(&labels->target_keys[i],
			  print_key(dump, labels->target_keys[i].text, key, size));
	}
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
	const struct labels *labels = &dump->labels[event->type];

	for (size_t i = 0; info->fields[i].name; i++) {
		const struct tsync_field *field = &info->fields[i];

		if (field->kind == TSYNC_INTERNAL)
			continue;
		to = print_value(dump, print_label(to, &labels->keys[i]), field, event->field[i]);
		if (field->kind == TSYNC_PID && event->target)
			to = print_name(dump, print_label(to, &labels->target_keys[i]),
					event->target->comm);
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

static char *print_json_head(const struct dump *dump, char *to)
{
	const struct tsync_event *event = dump->event;

	to = print_signed(PRINT_LITERAL(to, "{\"ts\":"), event->ns);
	to = print_name(dump, KEY(dump, to, "machine"), event->cpu->machine->name);
	to = print_unsigned(KEY(dump, to, "cpu"), event->cpu->id);
	to = print_label(to, &dump->labels[event->type].event);
	if (!event->task)
		return to;
	to = print_unsigned(KEY(dump, to, "pid"), event->task->pid);
	return print_name(dump, KEY(dump, to, "comm"), event->task->comm);
}

static char *print_text_head(const struct dump *dump, char *to)
{
	const struct tsync_event *event = dump->event;
	u64 ns = event->ns < 0 ? -event->ns : event->ns;
	char *column;

	*to = '-';
	to = PRINT_LITERAL(print_unsigned(to + (event->ns < 0), ns / NSEC_PER_SEC), ".");
	*to++ = (char)('0' + ns % NSEC_PER_SEC / EIGHT_DIGITS);
	to = PRINT_LITERAL(print_digits(to, ns % EIGHT_DIGITS, 8), " ");
	column = to + dump->machine_columns;
	to = print_padding(print_name(dump, to, event->cpu->machine->name), column);
	to = print_digits(PRINT_LITERAL(to, " ["), event->cpu->id, 3);
	to = PRINT_LITERAL(to, "] ");
	column = to + TASK_COLUMNS;
	if (event->task) {
		to = PRINT_LITERAL(print_name(dump, to, event->task->comm), "-");
		to = print_unsigned(to, event->task->pid);
	} else {
		*to++ = '-';
	}
	return print_label(print_padding(to, column), &dump->labels[event->type].event);
}

static char *print_event(const struct dump *dump, char *to, const struct tsync_type_info *info)
{
	const struct tsync_event *event = dump->event;

	to = (dump->json ? print_json_head : print_text_head)(dump, to);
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
	static struct dump dump;
	int status;

	dump = (struct dump){ .json = args->json };
	if (!cli_may_stream(trace, args, &status))
		return status;
	/* A terminal or a pager shows the events themselves. */
	cli_show_progress(lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0 && !isatty(STDOUT_FILENO));
	dump.timeline = tsync_timeline_open(trace, TSYNC_WALK_ALL);
	if (!dump.timeline)
		return cli_fail();
	tsync_for_each_ptr(machine, &trace->machines)
		dump.machine_columns = MAX(dump.machine_columns, MIN(strlen(machine->name), 32));
	for (size_t type = 0; type < ARRAY_SIZE(dump.labels); type++) {
		if (tsync_type_info(type))
			make_labels(&dump, &dump.labels[type], tsync_type_info(type));
	}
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
