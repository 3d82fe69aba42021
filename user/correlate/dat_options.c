// SPDX-License-Identifier: GPL-2.0
/* The options of a trace.dat. */
#include "dat_read.h"

/* Taking more than is left gives zeros, and sets @short_of_data. */
struct span {
	const u8 *p, *end;
	bool short_of_data;
};

static u64 take_number(struct span *span, size_t size)
{
	span->short_of_data |= (size_t)(span->end - span->p) < size;
	if (span->short_of_data)
		return 0;
	span->p += size;
	return get_le(span->p - size, size);
}

static void take_name(struct span *span, char *name)
{
	size_t size = strnlen((const char *)span->p, span->end - span->p) + 1;

	span->short_of_data |= size > DAT_NAME_SIZE || size > (size_t)(span->end - span->p);
	*name = '\0';
	if (span->short_of_data)
		return;
	memcpy(name, span->p, size);
	span->p += size;
}

/* What version 7 adds to an instance's option. */
static int take_cpus(struct dat_file *file, struct dat_instance *instance, struct span *span)
{
	u64 page_size, cpus;

	take_name(span, instance->clock);
	page_size = take_number(span, 4);
	cpus = take_number(span, 4);
	instance->page_size = page_size;
	for (u64 i = 0; i < cpus && !span->short_of_data; i++) {
		u64 cpu = take_number(span, 4);

		if (cpu >= TSYNC_MAX_CPUS)
			return tsync_foreign_damaged("CPU number");
		instance->extents[cpu].offset = take_number(span, 8);
		instance->extents[cpu].size = take_number(span, 8);
		file->cpus = MAX(file->cpus, cpu + 1);
	}
	return 0;
}

static int take_instance(struct dat_reader *reader, struct span *span)
{
	struct dat_file *file = &reader->file;
	u64 table = take_number(span, 8);
	struct dat_instance *instance;
	char name[DAT_NAME_SIZE];

	take_name(span, name);
	if (file->instances.n == DAT_MAX_INSTANCES)
		return tsync_fail("has more than %d instances", DAT_MAX_INSTANCES);
	instance = *name ? dat_add_instance(file) : file->instances.at;
	if (!instance || (reader->version == 7 && take_cpus(file, instance, span)))
		return -1;
	strcpy(instance->name, name);
	reader->tables[instance - file->instances.at] = table;
	return 0;
}

/* The text is "Linux HOSTNAME RELEASE MACHINE". */
static void take_uname(struct dat_reader *reader, const u8 *data, size_t size)
{
	char text[DAT_NAME_SIZE];

	snprintf(text, sizeof(text), "%.*s", (int)MIN(size, sizeof(text)), data);
	sscanf(text, "%*s %64s", reader->foreign->retimer->hostname);
}

/* Returns 1 to keep the option. */
static int take(struct dat_reader *reader, u64 id, struct span *span)
{
	size_t size = span->end - span->p;

	switch (id) {
	case DAT_OPTION_CPUSTAT:
		if (memmem(span->p, size, DAT_HOST_TIME_NOTE, strlen(DAT_HOST_TIME_NOTE)))
			return tsync_fail("was corrected already");
		return 1;
	case DAT_OPTION_TIME_SHIFT:
		return tsync_fail("was corrected already, by trace-cmd's own time synchronisation");
	case DAT_OPTION_DATE:
	case DAT_OPTION_OFFSET:
		return tsync_fail(
			"was recorded with --date or --ts-offset, whose shift would be wrong on the host");
	case DAT_OPTION_BUFFER_TEXT:
		return tsync_fail("is a latency trace, which is text and cannot be rewritten");
	case DAT_OPTION_BUFFER:
		return take_instance(reader, span);
	case DAT_OPTION_TRACECLOCK:
		reader->has_clocks = true;
		return 0;
	case DAT_OPTION_UNAME:
		take_uname(reader, span->p, size);
		return 1;
	case DAT_OPTION_CPUCOUNT:
		size = take_number(span, 4);
		reader->file.cpus = MAX(reader->file.cpus, MIN(size, TSYNC_MAX_CPUS));
		return 0;
	case DAT_OPTION_TSC2NSEC:
		reader->has_tsc2nsec = true;
		return 1;
	case DAT_OPTION_HEADER_INFO ... DAT_OPTION_CMDLINES:
		reader->sections[id - DAT_OPTION_HEADER_INFO] = take_number(span, 8);
		return 0;
	default:
		/* Later options point to sections, which version 6 does not have. */
		return id <= DAT_OPTION_TSC2NSEC;
	}
}

int dat_take_option(struct dat_reader *reader, u64 id, const u8 *data, size_t size)
{
	struct span span = { data, data + size };
	int keep = take(reader, id, &span);

	if (keep < 0)
		return -1;
	if (keep)
		dat_add_option(&reader->file, id, data, size);
	return span.short_of_data ? tsync_foreign_damaged("option") : 0;
}
