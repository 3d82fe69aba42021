// SPDX-License-Identifier: GPL-2.0
/* Samples, with their stacks by function. A frame, and a stack, is written when first seen. */
#include <stdio.h>

#include "perfetto.h"

/* For a sample that interrupted a guest. No symbol has its id. */
static const struct tsync_symbol in_guest = { .name = "[guest]", .file = "[guest]" };

/* A mapping has the id of its path. Perfetto puts a slash before that. */
static u32 mapping_of(struct pf_writer *writer, struct pf_sequence *sequence, const char *file)
{
	const char *path = file + (*file == '/');
	bool is_new = false;
	u32 id = pf_intern(writer, sequence, INTERNED_PATH, path, strlen(path), &is_new);
	u8 *start, *p;

	if (is_new) {
		p = pf_begin_entry(writer, INTERNED_MAPPING, id, &start);
		pf_end_entry(writer, sequence, start, proto_number(p, MAPPING_PATH, id));
	}
	return id;
}

/* The keys of @known: a frame's is its symbol; a stack's, that of its callers and its frame. */
static u32 frame_of(struct pf_writer *writer, struct pf_sequence *sequence,
		    const struct tsync_symbol *symbol)
{
	u32 id = tsync_map_number(&sequence->known, symbol->id), function, mapping;
	u8 *start, *p;

	if (id)
		return id;
	function = pf_intern(writer, sequence, INTERNED_FUNCTION, symbol->name,
			     strlen(symbol->name), NULL);
	mapping = mapping_of(writer, sequence, symbol->file);
	id = ++sequence->last_id;
	p = proto_number(pf_begin_entry(writer, INTERNED_FRAME, id, &start), FRAME_FUNCTION,
			 function);
	pf_end_entry(writer, sequence, start, proto_number(p, FRAME_MAPPING, mapping));
	pf_remember(writer, &sequence->known, symbol->id, id);
	return id;
}

static u32 extend(struct pf_writer *writer, struct pf_sequence *sequence, u32 callers, u32 frame,
		  bool *is_new)
{
	u64 key = (u64)callers << 32 | frame;
	u32 id = tsync_map_number(&sequence->known, key);

	*is_new = !id;
	if (id)
		return id;
	pf_remember(writer, &sequence->known, key, ++sequence->last_id);
	return sequence->last_id;
}

/* A whole stack ends in the frame 0, so that it is told from the callers of another. */
static u32 stack_of(struct pf_writer *writer, struct pf_sequence *sequence,
		    const struct tsync_symbol **symbols, int n)
{
	u32 frames[TSYNC_MAX_FRAMES], id = UINT32_MAX;
	bool is_new;
	u8 *start, *p;

	for (int i = 0; i < n; i++) {
		frames[i] = frame_of(writer, sequence, symbols[n - 1 - i]);
		id = extend(writer, sequence, id, frames[i], &is_new);
	}
	id = extend(writer, sequence, id, 0, &is_new);
	if (!is_new)
		return id;
	p = pf_begin_entry(writer, INTERNED_STACK, id, &start);
	for (int i = 0; i < n; i++)
		p = proto_number(p, STACK_FRAME, frames[i]);
	pf_end_entry(writer, sequence, start, p);
	return id;
}

/* Perfetto draws a count beside each series of samples, under this name. */
void pf_name_samples(struct pf_writer *writer, struct pf_sequence *sequence,
		     const struct tsync_machine *machine, const char *kind)
{
	u8 *defaults = proto_begin(pf_begin(writer, PROTO_LARGE), PACKET_DEFAULTS, PROTO_LARGE);
	u8 *samples = proto_begin(defaults, DEFAULTS_SAMPLES, PROTO_LARGE);
	u8 *timebase = proto_begin(samples, SAMPLES_TIMEBASE, PROTO_LARGE), *p;
	char name[2 * TSYNC_NAME_SIZE];

	p = pf_text(timebase, TIMEBASE_NAME, name,
		    snprintf(name, sizeof(name), "%s of %s", kind, machine->name));
	p = proto_end(samples, proto_end(timebase, p, PROTO_LARGE), PROTO_LARGE);
	pf_end(writer, sequence, proto_end(defaults, p, PROTO_LARGE), PROTO_LARGE);
}

void pf_take_sample(struct pf_writer *writer, const struct tsync_event *event)
{
	static const u8 modes[] = { [TSYNC_MODE_KERNEL] = MODE_KERNEL,
				    [TSYNC_MODE_USER] = MODE_USER,
				    [TSYNC_MODE_GUEST] = MODE_GUEST_KERNEL };
	const struct tsync_symbol *symbols[TSYNC_MAX_FRAMES] = { &in_guest };
	bool is_overflow = event->type == TSYNC_EV_OVERFLOW;
	struct pf_cpu *cpu = event->cpu->user;
	struct pf_sequence *sequence = &cpu->machine->samples[is_overflow];
	u64 mode = event->field[TSYNC_SAMPLE_MODE];
	u8 *sample, *p;
	u32 stack;
	int n;

	if (!writer->open || mode >= ARRAY_SIZE(modes) || !event->task)
		return;
	n = tsync_symbols_stack(writer->export->symbols, event, symbols);
	writer->failed |= n < 0;
	stack = stack_of(writer, sequence, symbols, MAX(n, 1));
	pf_task(writer, event->task);

	p = proto_number(pf_begin(writer, PROTO_SMALL), PACKET_TIMESTAMP, writer->ns);
	sample = proto_begin(p, PACKET_SAMPLE, PROTO_SMALL);
	p = proto_number(sample, SAMPLE_CPU, event->cpu->id);
	p = proto_number(p, SAMPLE_PID,
			 event->task->named ? event->task->tgid : tsync_sample_tgid(event));
	p = proto_number(p, SAMPLE_TID, event->task->pid);
	p = proto_number(p, SAMPLE_COUNT, ++cpu->samples[is_overflow]);
	p = proto_number(proto_number(p, SAMPLE_STACK, stack), SAMPLE_MODE, modes[mode]);
	pf_end(writer, sequence, proto_end(sample, p, PROTO_SMALL), PROTO_SMALL);
}
