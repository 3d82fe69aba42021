// SPDX-License-Identifier: GPL-2.0
/*
 * The events that trace-cmd and KernelShark treat specially have the kernel's fields.
 * The rest follow from the event table, in a system of their own.
 */
#include <stdlib.h>

#include "../../uapi/varint.h"
#include "../lib/recording/sample.h"
#include "../lib/recording/tasks.h"
#include "../lib/text.h"
#include "dat_events.h"
#include "export.h"

#define COMMON_SIZE 8
#define MAX_TEXT (DAT_PAGE_SIZE - 256)
#define UNKNOWN_PID (-1)

#define FIELD(declaration, offset, size, is_signed) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define TASK_FIELDS(prefix, comm_at, pid_at, prio_at)    \
	FIELD("char " prefix "comm[16]", comm_at, 16, 0) \
	FIELD("pid_t " prefix "pid", pid_at, 4, 1) FIELD("int " prefix "prio", prio_at, 4, 1)
#define TASK_SIZE 24

/* clang-format off */
static const char page_format[] =
	FIELD("u64 timestamp", 0, 8, 0) FIELD("local_t commit", 8, 8, 1)
	FIELD("int overwrite", 8, 1, 1) FIELD("char data", 16, 4080, 1);

static const char common_fields[] =
	FIELD("unsigned short common_type", 0, 2, 0) FIELD("unsigned char common_flags", 2, 1, 0)
	FIELD("unsigned char common_preempt_count", 3, 1, 0) FIELD("int common_pid", 4, 4, 1);

static const char switch_format[] =
	TASK_FIELDS("prev_", 8, 24, 28) FIELD("long prev_state", 32, 8, 1)
	TASK_FIELDS("next_", 40, 56, 60)
	"\nprint fmt: \"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s ==> next_comm=%s "
	"next_pid=%d next_prio=%d\", REC->prev_comm, REC->prev_pid, REC->prev_prio, "
	"__print_symbolic(REC->prev_state, {0, \"R\"}, {1, \"S\"}, {2, \"D\"}, {4, \"T\"}, "
	"{8, \"t\"}, {16, \"X\"}, {32, \"Z\"}, {64, \"P\"}, {128, \"I\"}, {256, \"R+\"}), "
	"REC->next_comm, REC->next_pid, REC->next_prio\n";

static const char wake_format[] =
	TASK_FIELDS("", 8, 24, 28)
	"\nprint fmt: \"comm=%s pid=%d prio=%d\", REC->comm, REC->pid, REC->prio\n";

/* trace-cmd complains of a missing address or detail, so all are one word that is zero. */
static const char entry_format[] =
	FIELD("unsigned int vcpu_id", 8, 4, 0) FIELD("unsigned int rip", 12, 4, 0)
	"\nprint fmt: \"vcpu %u\", REC->vcpu_id\n";

static const char exit_format[] =
	FIELD("unsigned int vcpu_id", 8, 4, 0) FIELD("unsigned int guest_rip", 12, 4, 0)
	FIELD("unsigned int info1", 12, 4, 0) FIELD("unsigned int info2", 12, 4, 0)
	FIELD("unsigned int exit_reason", 16, 4, 0) FIELD("unsigned int isa", 20, 4, 0)
	"\nprint fmt: \"vcpu %u reason %u\", REC->vcpu_id, REC->exit_reason\n";
/* clang-format on */

static const struct {
	const char *system, *format;
} kernel_events[DAT_EVENT_TYPES] = {
	[TSYNC_EV_SWITCH] = { "sched", switch_format },
	[TSYNC_EV_WAKING] = { "sched", wake_format },
	[TSYNC_EV_WAKEUP_NEW] = { "sched", wake_format },
	[TSYNC_EV_KVM_ENTRY] = { "kvm", entry_format },
	[TSYNC_EV_KVM_EXIT] = { "kvm", exit_format },
};

static const char *const systems[] = { "sched", "kvm", "tsync" };

static const char *text_name(u8 type, const struct tsync_type_info *info)
{
	if (type == TSYNC_EV_IRQ_ENTRY)
		return "name";
	return tsync_has_stack(&(struct tsync_event){ .type = type }) ? "callers" : info->text;
}

static const char *conversion(const struct tsync_field *field)
{
	if (field->values)
		return "%s";
	if (field->kind == TSYNC_HEX || field->kind == TSYNC_ADDRESS)
		return "0x%llx";
	return field->kind == TSYNC_SIGNED ? "%lld" : "%llu";
}

static void describe_argument(FILE *to, const struct tsync_field *field)
{
	const char *name;
	size_t size;

	fprintf(to, field->values ? ", __print_symbolic(REC->%s" : ", REC->%s", field->name);
	if (!field->values)
		return;
	for (u64 value = 0; (size = tsync_value_name(field, value, &name)); value++)
		fprintf(to, ", {%llu, \"%.*s\"}", value, (int)size, name);
	fputc(')', to);
}

#define for_each_shown_field(field, info)                                            \
	for (const struct tsync_field *field = (info)->fields; field->name; field++) \
		if (field->kind != TSYNC_INTERNAL)

static void describe_fields(FILE *to, u8 type, const struct tsync_type_info *info)
{
	const char *text = text_name(type, info), *space = "";
	unsigned int offset = COMMON_SIZE;

	for_each_shown_field(field, info) {
		fprintf(to, "\tfield:%s %s;\toffset:%u;\tsize:8;\tsigned:%d;\n",
			field->kind == TSYNC_SIGNED ? "s64" : "u64", field->name, offset,
			field->kind == TSYNC_SIGNED);
		offset += 8;
	}
	if (text)
		fprintf(to, "\tfield:__data_loc char[] %s;\toffset:%u;\tsize:4;\tsigned:0;\n", text,
			offset);
	fputs("\nprint fmt: \"", to);
	for_each_shown_field(field, info) {
		fprintf(to, "%s%s=%s", space, field->name, conversion(field));
		space = " ";
	}
	if (text)
		fprintf(to, "%s%s=%%s", space, text);
	fputc('"', to);
	for_each_shown_field(field, info)
		describe_argument(to, field);
	if (text)
		fprintf(to, ", __get_str(%s)", text);
	fputc('\n', to);
}

static void put_sized(FILE *to, const char *text, size_t size)
{
	dat_put_number(to, size, 8);
	fwrite(text, 1, size, to);
}

static int describe_event(FILE *to, u8 type)
{
	const struct tsync_type_info *info = tsync_type_info(type);
	char text[8192];
	FILE *format = fmemopen(text, sizeof(text), "w");
	size_t size;

	if (!format)
		return tsync_fail("out of memory");
	fprintf(format, "name: %s\nID: %u\nformat:\n%s\n", info->name, type, common_fields);
	if (kernel_events[type].format)
		fputs(kernel_events[type].format, format);
	else
		describe_fields(format, type, info);
	size = ftell(format);
	fclose(format);
	put_sized(to, text, size);
	return 0;
}

static int describe_system(FILE *to, const char *system, const bool *used)
{
	u8 types[DAT_EVENT_TYPES];
	unsigned int n = 0;

	for (unsigned int type = 0; type < DAT_EVENT_TYPES; type++) {
		if (used[type] && !strcmp(kernel_events[type].system ?: "tsync", system))
			types[n++] = type;
	}
	fwrite(system, strlen(system) + 1, 1, to);
	dat_put_number(to, n, 4);
	for (unsigned int i = 0; i < n; i++) {
		if (describe_event(to, types[i]))
			return -1;
	}
	return 0;
}

int dat_describe_events(FILE *to, const bool *used)
{
	fwrite("header_page", sizeof("header_page"), 1, to);
	put_sized(to, page_format, strlen(page_format));
	fwrite("header_event", sizeof("header_event"), 1, to);
	put_sized(to, "", 0);
	dat_put_number(to, 0, 4); /* ftrace's own events */
	dat_put_number(to, ARRAY_SIZE(systems), 4);
	for (size_t i = 0; i < ARRAY_SIZE(systems); i++) {
		if (describe_system(to, systems[i], used))
			return -1;
	}
	dat_put_number(to, 0, 4); /* kallsyms */
	dat_put_number(to, 0, 4); /* printk formats */
	return 0;
}

/* Escapes as much of @text as fits in @room, with a terminator. Returns its length. */
static size_t escape_into(char *to, size_t room, const char *text, size_t size)
{
	char escaped[TSYNC_MAX_TEXT * TSYNC_ESCAPE_GROWTH + 1];
	size_t length = tsync_escape(escaped, text, MIN(size, TSYNC_MAX_TEXT)) - escaped;

	if (length >= room) {
		for (length = room - 1; (escaped[length] & 0xc0) == 0x80;)
			length--;
	}
	*(char *)mempcpy(to, escaped, length) = '\0';
	return length;
}

void dat_put_comm(void *to, const struct tsync_task *task)
{
	memcpy(to, task->comm, TSYNC_COMM_SIZE);
	if (unlikely(tsync_plain_length(task->comm) < 0))
		escape_into(to, TSYNC_COMM_SIZE, task->comm, strlen(task->comm));
}

static u8 *put_task(u8 *p, const struct tsync_task *task)
{
	static const struct tsync_task unknown = { .pid = UNKNOWN_PID, .comm = "<...>" };

	task = task ?: &unknown;
	dat_put_comm(p, task);
	p = put_le(p + TSYNC_COMM_SIZE, task->pid, 4);
	return put_le(p, tsync_task_prio(task), 4);
}

static inline u8 *begin_event(struct dat_pages *pages, const struct tsync_event *event, size_t size)
{
	u8 *p = dat_reserve(pages, event->ns, COMMON_SIZE + size);

	return put_le(put_le(p, event->type, 4), event->task ? event->task->pid : (u32)UNKNOWN_PID,
		      4);
}

/* Fills in @text, padded with zeros to a whole word, and returns its size with one of them. */
static size_t make_text(char *text, const struct tsync_event *event)
{
	struct tsync_frame frames[TSYNC_MAX_FRAMES];
	const char *name;
	size_t size = 0;

	if (tsync_has_stack(event)) {
		for (unsigned int i = 1, n = tsync_sample_frames(event, frames); i < n; i++)
			size += sprintf(text + size, "%s0x%llx", size ? "," : "",
					frames[i].address);
	} else if (event->type == TSYNC_EV_IRQ_ENTRY) {
		name = tsync_irq_name(event->cpu->machine, event->field[0]) ?: "";
		size = escape_into(text, MAX_TEXT, name, strlen(name));
	} else {
		size = escape_into(text, MAX_TEXT, event->text, event->text_size);
	}
	memset(text + size, 0, 4);
	return size + 1;
}

static bool put_other(struct dat_pages *pages, const struct tsync_event *event)
{
	const struct tsync_type_info *info = tsync_type_info(event->type);
	size_t size = 0, text_size = 0;
	char text[MAX_TEXT + 4];
	u8 *p;

	if (!info)
		return false;
	for_each_shown_field(field, info)
		size += 8;
	if (text_name(event->type, info)) {
		text_size = make_text(text, event);
		size += 4;
	}
	p = begin_event(pages, event, size + roundup(text_size, 4));
	for_each_shown_field(field, info) {
		u64 value = event->field[field - info->fields];
		bool zigzag = field->kind == TSYNC_SIGNED || field->kind == TSYNC_ADDRESS;

		p = put_le(p, zigzag ? (u64)tsync_unzigzag(value) : value, 8);
	}
	if (text_size)
		memcpy(put_le(p, text_size << 16 | (COMMON_SIZE + size), 4), text,
		       roundup(text_size, 4));
	return true;
}

bool dat_put_event(struct dat_pages *pages, const struct tsync_event *event)
{
	const struct tsync_vcpu *vcpu = event->vcpu;
	u64 code = event->field[0];
	u8 *p;

	switch (event->type) {
	case TSYNC_EV_SWITCH:
		p = put_task(begin_event(pages, event, 2 * TASK_SIZE + 8), event->task);
		put_task(put_le(p, tsync_state_bit(event), 8), event->target);
		return true;
	case TSYNC_EV_WAKING:
	case TSYNC_EV_WAKEUP_NEW:
		put_task(begin_event(pages, event, TASK_SIZE), event->target);
		return true;
	case TSYNC_EV_KVM_ENTRY:
		put_le(begin_event(pages, event, 8), vcpu ? vcpu->id : 0, 8);
		return true;
	case TSYNC_EV_KVM_EXIT:
		p = put_le(begin_event(pages, event, 16), vcpu ? vcpu->id : 0, 8);
		put_le(put_le(p, code - 1, 4), vcpu && code ? vcpu->isa : TSYNC_ISA_UNREADABLE, 4);
		return true;
	/* What put_other() would write, for the most common. */
	case TSYNC_EV_IRQ_EXIT ... TSYNC_EV_VECTOR_EXIT:
		put_le(begin_event(pages, event, 8), code, 8);
		return true;
	case TSYNC_EV_TIMER_ENTRY:
		put_le(begin_event(pages, event, 8), tsync_unzigzag(code), 8);
		return true;
	case TSYNC_EV_TIMER_EXIT:
		begin_event(pages, event, 0);
		return true;
	default:
		return put_other(pages, event);
	}
}
