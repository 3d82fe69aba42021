/* SPDX-License-Identifier: GPL-2.0 */
/* The printers of tsync why. */
#ifndef TSYNC_CLI_WHY_H
#define TSYNC_CLI_WHY_H

#include <stdio.h>

#include "../lib/analysis/picture.h"
#include "causes.h"

/* The two halves of the sentence on a delay, safe to print. They last until the next call. */
const char *why_what(const struct tsync_delay *delay);
const char *why_because(const struct tsync_delay *delay);

/* @chosen is the index of the stall to tell in full. */
void why_print(const struct tsync_why *why, const struct tsync_trace *trace, size_t chosen);
json_t *why_json(const struct tsync_why *why);
void why_draw(FILE *to, const struct tsync_picture *picture, const struct tsync_stall *stall);

#endif
