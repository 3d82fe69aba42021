/* SPDX-License-Identifier: GPL-2.0 */
/* Marks in the form that Android's atrace and Perfetto use: B|pid|name, E|pid, C|pid|name|value. */
#ifndef TSYNC_ANNOTATION_H
#define TSYNC_ANNOTATION_H

#include "../base.h"

enum tsync_annotation_kind {
	TSYNC_ANNOTATION_BEGIN = 'B', /* a range, on the thread that wrote the mark */
	TSYNC_ANNOTATION_END = 'E', /* that thread's innermost range */
	TSYNC_ANNOTATION_COUNTER = 'C', /* of the process */
};

struct tsync_annotation {
	enum tsync_annotation_kind kind;
	u32 pid; /* as written, so perhaps of a container; 0 for a bare E */
	const char *name; /* within the mark: untrusted, and not terminated */
	size_t name_size; /* 0 for an end */
	double value; /* finite */
};

/* Returns false for any other mark. */
bool tsync_annotation_parse(const char *text, size_t size, struct tsync_annotation *annotation);

#endif
