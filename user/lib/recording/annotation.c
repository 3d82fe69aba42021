// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "annotation.h"

struct part {
	const char *start, *end;
};

static struct part trim(struct part part)
{
	while (part.start < part.end && isspace((u8)*part.start))
		part.start++;
	/* C programs often write a string's terminator too. */
	while (part.start < part.end && (isspace((u8)part.end[-1]) || !part.end[-1]))
		part.end--;
	return part;
}

/* Takes what comes before the next bar. */
static struct part take(struct part *rest)
{
	const char *bar = memchr(rest->start, '|', rest->end - rest->start);
	struct part part = { rest->start, bar ?: rest->end };

	rest->start = bar ? bar + 1 : rest->end;
	return trim(part);
}

static bool parse_pid(struct part part, u32 *pid)
{
	if (part.start == part.end || part.end - part.start > 9)
		return false;
	for (; part.start < part.end && isdigit((u8)*part.start); part.start++)
		*pid = *pid * 10 + (*part.start - '0');
	return part.start == part.end;
}

static bool parse_value(struct part part, double *value)
{
	size_t size = part.end - part.start;
	char number[64] = "", *stop;

	if (!size || size >= sizeof(number))
		return false;
	memcpy(number, part.start, size);
	*value = strtod(number, &stop);
	return stop == number + size && isfinite(*value);
}

bool tsync_annotation_parse(const char *text, size_t size, struct tsync_annotation *annotation)
{
	struct part rest = { text, text + size };
	struct part kind = take(&rest), pid = take(&rest), name;

	if (kind.end - kind.start != 1)
		return false;
	*annotation = (struct tsync_annotation){ .kind = toupper((u8)*kind.start), .name = text };
	switch (annotation->kind) {
	case TSYNC_ANNOTATION_END:
		return pid.start == pid.end || parse_pid(pid, &annotation->pid);
	case TSYNC_ANNOTATION_BEGIN:
		name = trim(rest);
		break;
	case TSYNC_ANNOTATION_COUNTER:
		name = take(&rest);
		if (!parse_value(take(&rest), &annotation->value))
			return false;
		break;
	default:
		return false;
	}
	annotation->name = name.start;
	annotation->name_size = name.end - name.start;
	return annotation->name_size && parse_pid(pid, &annotation->pid);
}
