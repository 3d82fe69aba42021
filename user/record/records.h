/* SPDX-License-Identifier: GPL-2.0 */
/* Stepping through a piece's records, for a recorder that needs no times and few fields. */
#ifndef TSYNC_RECORDS_H
#define TSYNC_RECORDS_H

#include <stdbool.h>

#include "../../uapi/events.h"
#include "../../uapi/format.h"
#include "../../uapi/varint.h"

/* This many bytes after a piece must be readable. */
#define TSYNC_RECORDS_SLACK (4 * (size_t)TSYNC_VARINT_MAX)

struct tsync_records {
	const __u8 *next, *end;
	__u8 type;
	__u64 field[TSYNC_MAX_FIELDS]; /* of a sized type; zero where it has none */
	const __u8 *text; /* of a sized type, up to @next */
};

void tsync_records_start(struct tsync_records *records, const struct tsync_piece *piece);
bool tsync_records_next(struct tsync_records *records);

#endif
