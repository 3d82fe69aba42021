// SPDX-License-Identifier: GPL-2.0
/* All of /proc/kallsyms is megabytes. A recording needs only the line on each side of an address. */
#include <stdlib.h>
#include <string.h>

#include "../../uapi/kallsyms.h"
#include "kallsyms.h"
#include "notes.h"
#include "recorder.h"
#include "samples.h"

#define LINE_SIZE 1024

struct line {
	__u64 address;
	char *text;
};

/* The lowest and highest symbol between two wanted addresses. */
struct gap {
	struct line lowest, highest;
};

static __u64 *wanted;
static size_t nr_wanted, nr_sorted, room;

/* How many of the sorted addresses are below @address. */
static size_t rank(__u64 address)
{
	size_t low = 0, high = nr_sorted;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (wanted[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int compare(const void *a, const void *b)
{
	return (*(const __u64 *)a > *(const __u64 *)b) - (*(const __u64 *)a < *(const __u64 *)b);
}

static void sort_wanted(void)
{
	nr_sorted = 0;
	if (nr_wanted)
		qsort(wanted, nr_wanted, sizeof(*wanted), compare);
	for (size_t i = 0; i < nr_wanted; i++) {
		if (!nr_sorted || wanted[i] != wanted[nr_sorted - 1])
			wanted[nr_sorted++] = wanted[i];
	}
	nr_wanted = nr_sorted;
}

static int want(__u64 address)
{
	__u64 *more;

	if (nr_wanted == room) {
		sort_wanted();
		room = 2 * nr_wanted + 1024;
		more = reallocarray(wanted, room, sizeof(*wanted));
		if (!more)
			return -tsync_complain("out of memory");
		wanted = more;
	}
	wanted[nr_wanted++] = address;
	return 0;
}

static int keep(struct line *line, __u64 address, const char *text)
{
	line->address = address;
	free(line->text);
	line->text = strdup(text);
	return line->text ? 0 : -tsync_complain("out of memory");
}

/* Of several names for one address, the kernel lists the best first. */
static int sort_into_gaps(FILE *file, struct gap *gaps)
{
	struct tsync_kallsym symbol;
	char text[LINE_SIZE];
	__u64 first_code = 0;

	while (fgets(text, sizeof(text), file)) {
		struct gap *gap;

		if (!tsync_parse_kallsym(text, text + strlen(text), &symbol))
			continue;
		gap = &gaps[rank(symbol.address)];
		if ((!gap->lowest.text || symbol.address < gap->lowest.address) &&
		    keep(&gap->lowest, symbol.address, text))
			return -1;
		if (symbol.address > gap->highest.address &&
		    keep(&gap->highest, symbol.address, text))
			return -1;
		/* The kernel's own come first, in order. Stop there if none can be a module's. */
		first_code = first_code ?: symbol.is_code ? symbol.address : 0;
		if (!symbol.module.size && gap == &gaps[nr_wanted] && first_code &&
		    wanted[0] >= first_code)
			break;
	}
	if (!first_code)
		tsync_complain(
			"kernel functions will have no names: /proc/kallsyms hides addresses");
	return 0;
}

/* A pair stays in one piece, so that a piece that is lost cannot stretch another's function. */
static int write_symbols(struct tsync_output *output, FILE *file)
{
	struct gap *gaps = calloc(nr_wanted + 1, sizeof(*gaps));
	struct tsync_notes notes = { .kind = TSYNC_PIECE_SYMBOLS };
	int err = gaps ? sort_into_gaps(file, gaps) : -tsync_complain("out of memory");
	const char *next = "\n";
	char pair[2 * LINE_SIZE];

	for (size_t i = nr_wanted + 1; gaps && !err && i--;) {
		if (i < nr_wanted && gaps[i].highest.text)
			err = tsync_notes_add(&notes, output, pair,
					      stpcpy(stpcpy(pair, gaps[i].highest.text), next) -
						      pair);
		next = gaps[i].lowest.text ?: next;
	}
	for (size_t i = 0; gaps && i <= nr_wanted; i++) {
		free(gaps[i].lowest.text);
		free(gaps[i].highest.text);
	}
	free(gaps);
	return err ?: tsync_notes_flush(&notes, output);
}

static int finish(struct tsync_output *output)
{
	FILE *file;
	int err = 0;

	sort_wanted();
	if (!nr_wanted)
		return 0;
	file = fopen("/proc/kallsyms", "re");
	if (file) {
		err = write_symbols(output, file);
		fclose(file);
	} else {
		tsync_complain("kernel functions will have no names: /proc/kallsyms: %m");
	}
	nr_wanted = 0;
	return err;
}

int tsync_kallsyms_add(struct tsync_output *output, const struct tsync_piece *piece)
{
	struct tsync_samples sample;

	if (!piece)
		return finish(output);
	for (tsync_samples_start(&sample, piece); tsync_samples_next(&sample);) {
		for (unsigned int i = 0; i < sample.nr_frames && sample.frames[i].kernel; i++) {
			if (want(sample.frames[i].address))
				return -1;
		}
	}
	return 0;
}
