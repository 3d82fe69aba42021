// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "size.h"

int tsync_parse_size(const char *text, unsigned long long *bytes)
{
	static const char prefixes[] = "KMGT";
	char unit[4] = "", extra, *end;
	double size = strtod(text, &end);
	const char *rest = unit, *prefix;

	if (end != text + strspn(text, " \t0123456789.") && !isspace((unsigned char)*end))
		return -1;
	if (sscanf(end, " %3s %c", unit, &extra) > 1)
		return -1;
	prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
	if (prefix) {
		size *= (double)(1ULL << 10 * (prefix - prefixes + 1));
		rest += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
	}
	if ((*rest && strcasecmp(rest, "B") != 0) || !(size >= 1 && size < 0x1p62))
		return -1;
	*bytes = (unsigned long long)size;
	return 0;
}
