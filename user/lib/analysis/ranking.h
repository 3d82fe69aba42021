/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping the worst delays, grouped into stalls. */
#ifndef TSYNC_RANKING_H
#define TSYNC_RANKING_H

#include "why.h"

void tsync_delay_free(struct tsync_delay *delay);

/* Takes over @delay, whose causes are sorted. */
int tsync_ranking_add(struct tsync_ranking *ranking, struct tsync_delay *delay);
/* Groups again, since causes may have changed, and keeps the worst @count. */
int tsync_ranking_finish(struct tsync_ranking *ranking, size_t count);
void tsync_ranking_free(struct tsync_ranking *ranking);

#endif
