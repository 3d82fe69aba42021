// SPDX-License-Identifier: GPL-2.0
/* tsync recover: recordings from a memory dump. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../lib/salvage/salvage.h"
#include "../record/output.h"
#include "cli.h"

static const char help[] =
	"Usage: tsync recover [--json] -o DIR DUMP\n"
	"Finds the rings in a memory dump, and writes a recording for each machine in it.\n"
	"DUMP is raw memory, an ELF file from QEMU or virsh, or a kdump vmcore.\n"
	"\n"
	"  -o, --output DIR  where to write HOSTNAME.tsync; a second of one name is HOSTNAME~2.tsync\n"
	"  --json            print JSON\n"
	"\n"
	"Example: tsync recover -o crash /proc/vmcore\n";

struct recovery {
	const char *directory;
	json_t *machines; /* NULL without --json */
	struct tsync_salvage salvage;
	struct tsync_output output;
	char path[PATH_MAX];
};

/* A guest chooses its own name, so only plain characters of it get into a path. */
static const char *file_stem(const struct tsync_remains *remains, char stem[TSYNC_NAME_SIZE])
{
	snprintf(stem, TSYNC_NAME_SIZE, "%s", *remains->name ? remains->name : "unnamed");
	for (char *c = stem; *c; c++) {
		if (!isalnum((unsigned char)*c) && (c == stem || !strchr(".-", *c)))
			*c = '_';
	}
	return stem;
}

static int compare_stems(const struct tsync_remains *a, const struct tsync_remains *b)
{
	char stem[TSYNC_NAME_SIZE], other[TSYNC_NAME_SIZE];

	return strcasecmp(file_stem(a, stem), file_stem(b, other));
}

static bool has_holes(const struct tsync_remains *remains)
{
	return remains->damaged || remains->missing;
}

/* Of one name, first the one most like a running machine's: whole, and the last to end. */
static int compare_remains(const void *left, const void *right)
{
	const struct tsync_remains *a = left, *b = right;
	int order = compare_stems(a, b);

	order = order ?: tsync_compare(has_holes(a), has_holes(b));
	return order ?: tsync_compare(b->end_real_ns, a->end_real_ns);
}

static void report(struct recovery *recovery, const struct tsync_remains *remains)
{
	time_t end = (time_t)(remains->end_real_ns / NSEC_PER_SEC);
	char date[32] = "";
	struct tm fields;

	if (recovery->machines) {
		json_array_append_new(recovery->machines,
				      json_pack("{so so sI sI sI sI}", "name",
						cli_json_text(remains->name), "file",
						cli_json_text(recovery->path), "records",
						remains->records, "missing", remains->missing,
						"damaged_blocks", remains->damaged, "end_real_ns",
						remains->end_real_ns));
		return;
	}
	if (gmtime_r(&end, &fields))
		strftime(date, sizeof(date), "%F %T", &fields);
	printf("%s: %llu records, until %s UTC", tsync_safe(recovery->path), remains->records,
	       date);
	if (has_holes(remains))
		printf("; %llu records missing, %llu damaged blocks left out", remains->missing,
		       remains->damaged);
	putchar('\n');
}

static int write_piece(void *output, const struct tsync_piece *piece)
{
	return tsync_output_write(output, piece) ? TSYNC_FAILED : TSYNC_DONE;
}

static int save(struct recovery *recovery, const struct tsync_remains *remains, unsigned int number)
{
	char stem[TSYNC_NAME_SIZE], suffix[16] = "";
	int status;

	if (number > 1)
		snprintf(suffix, sizeof(suffix), "~%u", number);
	if (snprintf(recovery->path, sizeof(recovery->path), "%s/%s%s.tsync", recovery->directory,
		     file_stem(remains, stem), suffix) >= (int)sizeof(recovery->path))
		return tsync_complain("-o: %s", strerror(ENAMETOOLONG));
	if (mkdir(recovery->directory, 0700) && errno != EEXIST)
		return tsync_complain("%s: %m", tsync_safe(recovery->directory));
	if (tsync_output_open(&recovery->output, recovery->path))
		return TSYNC_FAILED;
	status = tsync_salvage_write(&recovery->salvage, remains, write_piece, &recovery->output);
	status = status < 0 ? cli_fail() : status;
	if (tsync_output_close(&recovery->output) || status)
		return TSYNC_FAILED;
	report(recovery, remains);
	return TSYNC_DONE;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct tsync_remains *a = left, *b = right;

	return tsync_compare(b->nr_blocks, a->nr_blocks);
}

/* Leaves those that can be written, in order. A guest can forge any number: the largest win. */
static int select_remains(struct tsync_salvage *salvage, const char *dump)
{
	size_t kept = 0, clones = 0, scraps = 0;
	int status = TSYNC_DONE;

	tsync_for_each(remains, &salvage->remains) {
		if (!remains->has_clock)
			scraps += remains->nr_blocks;
		else if (!remains->cloned)
			salvage->remains.at[kept++] = *remains;
		else if (clones++ < TSYNC_MAX_MACHINES)
			status = tsync_complain(
				"%s: has clones of %s that cannot be told apart: dump each guest alone",
				dump, tsync_safe(remains->name));
	}
	if (scraps)
		tsync_complain("%s: left out %zu stray blocks that have no clock sample", dump,
			       scraps);
	if (kept > TSYNC_MAX_MACHINES) {
		status = tsync_complain("%s: has %zu machines: writing the largest %d", dump, kept,
					TSYNC_MAX_MACHINES);
		qsort(salvage->remains.at, kept, sizeof(struct tsync_remains), compare_sizes);
	}
	salvage->remains.n = MIN(kept, TSYNC_MAX_MACHINES);
	if (kept)
		qsort(salvage->remains.at, salvage->remains.n, sizeof(struct tsync_remains),
		      compare_remains);
	return status;
}

static int recover(struct recovery *recovery, const char *dump)
{
	struct tsync_salvage *salvage = &recovery->salvage;
	int status = select_remains(salvage, dump);
	unsigned int number = 0;

	tsync_for_each(remains, &salvage->remains) {
		number = number && !compare_stems(remains - 1, remains) ? number + 1 : 1;
		if (save(recovery, remains, number))
			return TSYNC_FAILED;
	}
	if (salvage->image.cut)
		status = tsync_complain("%s: is cut short, so the last records may be missing",
					dump);
	if (salvage->foreign)
		tsync_complain("%s: left out %llu blocks whose format is not version %d", dump,
			       salvage->foreign, TSYNC_FORMAT_VERSION);
	if (!salvage->remains.n && !status)
		return tsync_complain(
			"%s: has no rings: tsync was not loaded, or the dump leaves out that memory",
			dump);
	if (recovery->machines && cli_print_json(json_pack("{sO}", "machines", recovery->machines)))
		return TSYNC_FAILED;
	return status;
}

static int recover_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "json", no_argument, NULL, CLI_FIRST_KEY },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static struct recovery recovery;
	char dump[PATH_MAX];
	int key, status;

	while ((key = getopt_long(argc, argv, ":o:h", options, NULL)) != -1) {
		if (key == 'h')
			return fputs(help, stdout) < 0;
		if (key == 'o')
			recovery.directory = optarg;
		else if (key == CLI_FIRST_KEY)
			recovery.machines = recovery.machines ?: json_array();
		else
			return tsync_bad_option("recover", key, argv);
	}
	if (argc - optind != 1 || !recovery.directory)
		return tsync_usage("recover", "name one dump, and a directory with -o");

	snprintf(dump, sizeof(dump), "%s", tsync_safe(argv[optind]));
	cli_show_progress(true);
	if (tsync_salvage_open(&recovery.salvage, argv[optind]))
		status = cli_fail();
	else
		status = recover(&recovery, dump);
	tsync_salvage_close(&recovery.salvage);
	json_decref(recovery.machines);
	return status;
}

const struct cli_command cli_recover = {
	.name = "recover",
	.summary = "get recordings out of a memory dump",
	.main = recover_main,
};
