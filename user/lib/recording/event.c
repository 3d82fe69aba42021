// SPDX-License-Identifier: GPL-2.0
/* Looking up what an event and its fields are called. */
#include <string.h>

#include "../../../uapi/event_table.h"
#include "../../../uapi/varint.h"
#include "event.h"

static const struct tsync_type_info added_types[] = {
	{ "cover" },
	{ "gap",
	  NULL,
	  { { "cause", TSYNC_UNSIGNED, "lost end uncovered stop offline suspend" },
	    { "records" } } },
};

const struct tsync_type_info *tsync_type_info(u8 type)
{
	if (type < TSYNC_FIRST_RESERVED)
		return tsync_recorded_types[type].name ? &tsync_recorded_types[type] : NULL;
	return type <= TSYNC_EV_GAP ? &added_types[type - TSYNC_FIRST_RESERVED] : NULL;
}

size_t tsync_value_name(const struct tsync_field *field, u64 value, const char **name)
{
	const char *word = field->values;

	for (; word && value; value--) {
		word = strchr(word, ' ');
		word = word ? word + 1 : NULL;
	}
	*name = word;
	return word ? strcspn(word, " ") : 0;
}

struct tsync_mapping tsync_stated_mapping(const struct tsync_event *event)
{
	return (struct tsync_mapping){ tsync_unzigzag(event->field[TSYNC_VCPU_OFFSET]),
				       event->field[TSYNC_VCPU_RATIO],
				       event->field[TSYNC_VCPU_FRACTION_BITS] % 64 };
}
