// SPDX-License-Identifier: GPL-2.0
/* Sequences of packets, and the strings that they intern. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "perfetto.h"

struct pf_name {
	u32 id, table;
	size_t size;
	char text[];
};

void pf_sequence_init(struct pf_writer *writer, struct pf_sequence *sequence, u32 id, u32 machine)
{
	u8 *p = proto_number(sequence->head, PACKET_SEQUENCE, id);

	if (machine)
		p = proto_number(p, PACKET_MACHINE, machine);
	sequence->head_size = p - sequence->head;
	p = proto_number(pf_begin(writer, PROTO_SMALL), PACKET_FLAGS, FLAG_STATE_CLEARED);
	pf_end(writer, sequence, p, PROTO_SMALL);
}

void pf_sequence_free(struct pf_sequence *sequence)
{
	free(sequence->names.slots);
	free(sequence->known.slots);
}

u8 *pf_text(u8 *p, u32 field, const char *text, size_t size)
{
	u8 *start = proto_begin(p, field, PROTO_LARGE);

	return proto_end(start, (u8 *)tsync_escape((char *)start, text, MIN(size, PF_MAX_TEXT)),
			 PROTO_LARGE);
}

void pf_remember(struct pf_writer *writer, struct tsync_map *map, u64 key, u32 id)
{
	writer->failed |= tsync_map_set_number(map, key, id);
}

u8 *pf_begin_entry(struct pf_writer *writer, u32 table, u32 id, u8 **start)
{
	u8 *data = proto_begin(pf_begin(writer, PROTO_LARGE), PACKET_INTERNED, PROTO_LARGE);

	*start = proto_begin(data, table, PROTO_LARGE);
	return proto_number(*start, INTERNED_ID, id);
}

void pf_end_entry(struct pf_writer *writer, struct pf_sequence *sequence, u8 *start, u8 *p)
{
	u8 *data = proto_begin(pf_begin(writer, PROTO_LARGE), PACKET_INTERNED, PROTO_LARGE);

	pf_end(writer, sequence, proto_end(data, proto_end(start, p, PROTO_LARGE), PROTO_LARGE),
	       PROTO_LARGE);
}

/* The seed is random, so that a recording cannot choose names that collide. */
static u64 hash(u64 seed, u32 table, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		seed = (seed ^ seed >> 29 ^ (u8)text[i]) * 0x9e3779b97f4a7c15ULL;
	return seed + table;
}

u32 pf_intern(struct pf_writer *writer, struct pf_sequence *sequence, u32 table, const char *text,
	      size_t size, bool *is_new)
{
	u64 key = hash(writer->seed, table, text, size);
	struct pf_name *name;
	u8 *start, *p;

	for (; (name = tsync_map_get(&sequence->names, key)); key++) {
		if (name->table == table && name->size == size && !memcmp(name->text, text, size))
			return name->id;
	}
	name = tsync_pool_alloc(&writer->pool, sizeof(*name) + size);
	if (!name || tsync_map_set(&sequence->names, key, name)) {
		writer->failed = true;
		return 0;
	}
	*name = (struct pf_name){ ++sequence->last_id, table, size };
	memcpy(name->text, text, size);
	if (is_new)
		*is_new = true;

	p = pf_begin_entry(writer, table, name->id, &start);
	pf_end_entry(writer, sequence, start, pf_text(p, INTERNED_TEXT, text, size));
	return name->id;
}

u32 pf_name(struct pf_writer *writer, struct pf_sequence *sequence, const char *format, ...)
{
	char text[PF_MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return pf_intern(writer, sequence, INTERNED_NAME, text, strlen(text), NULL);
}
