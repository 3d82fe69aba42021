// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "count.h"

int tsync_parse_count(const char *text, unsigned long long *count)
{
	char *end;

	errno = 0;
	*count = strtoull(text, &end, 10);
	return errno || !*count || strchr(text, '-') || end[strspn(end, " \t\r\n")] ? -1 : 0;
}
