// SPDX-License-Identifier: GPL-2.0
/* Times and text, as people and JSON readers want them. */
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

#define BUFFERS 16
#define BUFFER_SIZE 32

static char *next_buffer(void)
{
	static char buffers[BUFFERS][BUFFER_SIZE];
	static unsigned int turn;

	return buffers[turn++ % BUFFERS];
}

const char *cli_time(s64 ns)
{
	char *text = next_buffer();

	snprintf(text, BUFFER_SIZE, "%s%lld.%09lld", ns < 0 ? "-" : "", llabs(ns / NSEC_PER_SEC),
		 llabs(ns % NSEC_PER_SEC));
	return text;
}

const char *cli_duration(s64 ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double size = ns < 0 ? -(double)ns : (double)ns;
	char *text = next_buffer();
	unsigned int unit = 0;

	for (; size >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= 1000;
	snprintf(text, BUFFER_SIZE, "%s%.*f %s", ns < 0 ? "-" : "",
		 unit ? (size < 99.95) + (size < 9.995) : 0, size, units[unit]);
	return text;
}

json_t *cli_json_text(const char *untrusted)
{
	return json_string(untrusted) ?: json_string(tsync_safe(untrusted));
}

int cli_print_json(json_t *document)
{
	if (!document)
		return tsync_complain("out of memory");
	json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
	json_decref(document);
	return TSYNC_DONE;
}
