// SPDX-License-Identifier: GPL-2.0
/* Reading arguments, and complaining. */
#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "recorder.h"

static void __attribute__((format(printf, 1, 0))) say(const char *format, va_list arguments)
{
	fputs("tsync: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

int tsync_complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	return TSYNC_FAILED;
}

int tsync_usage(const char *command, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try 'tsync %s%s--help'.\n", command, *command ? " " : "");
	return TSYNC_USAGE;
}

int tsync_bad_option(const char *command, int key, char **argv)
{
	if (key == ':')
		return tsync_usage(command, "%s needs a value", argv[optind - 1]);
	if (optopt > 0 && optopt < 128)
		return tsync_usage(command, "no such option: -%c", optopt);
	return tsync_usage(command, "no such option: %s", argv[optind - 1]);
}

static long long unit_ns(const char *text)
{
	static const struct {
		const char *name;
		long long ns;
	} units[] = {
		{ "", 1000000000 },	{ "ns", 1 },	     { "us", 1000 },
		{ "ms", 1000000 },	{ "s", 1000000000 }, { "m", 60000000000 },
		{ "h", 3600000000000 },
	};
	char name[4] = "", extra;

	if (sscanf(text, " %3s %c", name, &extra) > 1)
		return 0;
	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++) {
		if (!strcasecmp(name, units[i].name))
			return units[i].ns;
	}
	return 0;
}

/* In integers, since a double cannot hold a wall-clock time to the nanosecond. */
int tsync_parse_time(const char *text, long long *ns)
{
	const char *digit = text + strspn(text, " \t");
	const char *end = digit + strspn(digit, "0123456789.");
	const char *point = memchr(digit, '.', end - digit) ?: end;
	long long unit = unit_ns(end);

	if (!unit || end - digit == (point < end))
		return -1;
	for (*ns = 0; digit < point; digit++) {
		if (__builtin_mul_overflow(*ns, 10, ns) ||
		    __builtin_add_overflow(*ns, (*digit - '0') * unit, ns) || *ns >> 62)
			return -1;
	}
	for (digit++; digit < end; digit++) {
		if (!isdigit((unsigned char)*digit))
			return -1;
		unit /= 10;
		*ns += (*digit - '0') * unit;
	}
	return 0;
}
