// SPDX-License-Identifier: GPL-2.0
#include "samples.h"

void tsync_samples_start(struct tsync_samples *samples, const struct tsync_piece *piece)
{
	tsync_records_start(&samples->records, piece);
	if (piece->kind != TSYNC_PIECE_BLOCK || piece->ring == TSYNC_RING_SYNC)
		samples->records.end = samples->records.next;
}

bool tsync_samples_next(struct tsync_samples *samples)
{
	struct tsync_records *record = &samples->records;

	while (tsync_records_next(record)) {
		bool is_overflow = record->type == TSYNC_EV_OVERFLOW;

		if ((record->type != TSYNC_EV_SAMPLE && !is_overflow) ||
		    record->field[TSYNC_SAMPLE_MODE] >= TSYNC_MODE_GUEST ||
		    record->text > record->next)
			continue;
		samples->tgid = record->field[is_overflow ? TSYNC_OVERFLOW_PID : TSYNC_SAMPLE_PID] -
				tsync_unzigzag(record->field[TSYNC_SAMPLE_THREAD]);
		samples->nr_frames = tsync_get_frames(record->field, record->text,
						      record->next - record->text, samples->frames);
		return true;
	}
	return false;
}
