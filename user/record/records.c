// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "records.h"

void tsync_records_start(struct tsync_records *records, const struct tsync_piece *piece)
{
	records->next = piece->payload + (piece->offset ? 0 : sizeof(struct tsync_block));
	records->end = piece->payload + __le32_to_cpu(piece->length);
}

static unsigned int short_fields(__u8 type)
{
	if (TSYNC_FIELDLESS >> type & 1)
		return 0;
	return type == TSYNC_EV_MIGRATE ? TSYNC_MIGRATE_TO + 1 : 1;
}

bool tsync_records_next(struct tsync_records *records)
{
	const __u8 *p = records->next;
	unsigned int nr_fields;
	__u64 skipped, size;

	if (p >= records->end)
		return false;
	records->type = *p;
	p = tsync_get_varint(p + 1, &skipped);
	if (records->type < TSYNC_FIRST_SIZED) {
		for (nr_fields = short_fields(records->type); nr_fields; nr_fields--)
			p = tsync_get_varint(p, &skipped);
		records->next = p;
		return true;
	}

	p = tsync_get_varint(p, &size);
	if (p >= records->end || size > (__u64)(records->end - p))
		return false;
	records->next = p + size;
	memset(records->field, 0, sizeof(records->field));
	nr_fields = *p++;
	for (unsigned int i = 0; i < nr_fields && i < TSYNC_MAX_FIELDS && p < records->next; i++)
		p = tsync_get_varint(p, &records->field[i]);
	records->text = p < records->next ? p : records->next;
	return true;
}
