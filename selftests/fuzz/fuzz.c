// SPDX-License-Identifier: GPL-2.0
/*
 * libFuzzer's entry to the commands. $FUZZ says what the input is:
 *
 *   recordings  one or two, the second starting at a piece with another session
 *   dump        a memory dump
 *   perf, dat   a perf.data or a trace.dat, for the recordings host.tsync and guest.tsync
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/cli/cli.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#define RUN(command, ...) run(command, (char *[]){ "fuzz", __VA_ARGS__, NULL })

static void run(const struct cli_command *command, char **argv)
{
	int argc = 0;

	while (argv[argc])
		argc++;
	optind = 0;
	if (command->main)
		command->main(argc, argv);
	else
		cli_run(command, argc, argv);
}

static void put(const char *path, const u8 *data, size_t size)
{
	FILE *file = fopen(path, "w");

	if (!file || fwrite(data, 1, size, file) != size || fclose(file))
		abort();
}

/* A forger can mend checksums, so the fuzzer may too. Returns where the second file starts. */
static size_t mend_and_split(u8 *data, size_t size)
{
	size_t at = 0, second = size;
	const u8 *session = NULL;

	while (size - at >= sizeof(struct tsync_piece)) {
		struct tsync_piece *piece = (void *)&data[at];
		const u8 *own = piece->payload + offsetof(struct tsync_block, session);
		u32 length = __le32_to_cpu(piece->length);

		if (length > TSYNC_BLOCK_SIZE || tsync_piece_size(piece) > size - at)
			break;
		if (!piece->kind && !piece->offset && length >= sizeof(struct tsync_block)) {
			session = session ?: own;
			if (second == size && memcmp(session, own, TSYNC_SESSION_SIZE))
				second = at;
		}
		at += tsync_piece_seal(piece);
	}
	return second;
}

static void fuzz_recordings(const u8 *data, size_t size)
{
	u8 *copy = memcpy(malloc(size + 1), data, size);
	size_t split = mend_and_split(copy, size);
	char *second = split < size ? "b.tsync" : NULL;
	char *const methods[] = { "exact,bracket,pairing", "bracket,wall", "pairing" };
	char *method = methods[size % ARRAY_SIZE(methods)];

	put("a.tsync", copy, split);
	put("b.tsync", copy + split, size - split);
	free(copy);
	RUN(&cli_check, "--sync", method, "--json", "a.tsync", second);
	RUN(&cli_dump, "--force", "a.tsync", second);
	RUN(&cli_dump, "--force", "--json", "--from", "+0", "a.tsync", second);
	RUN(&cli_top, "--json", "--updates", "3", "a.tsync");
	RUN(&cli_report, "--force", "a.tsync", second);
	RUN(&cli_why, "--force", "--sync", method, "--svg", "delay.svg", "a.tsync", second);
	RUN(&cli_profile, "--force", "a.tsync", second);
	RUN(&cli_export, "--force", "--format", "perfetto", "-o", "out", "a.tsync", second);
	RUN(&cli_export, "--force", "--format", "trace.dat", "-o", "out.dat", "a.tsync", second);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const char *kind = getenv("FUZZ");

	if (!strcmp(kind, "recordings")) {
		fuzz_recordings(data, size);
		return 0;
	}
	put("input", data, size);
	if (!strcmp(kind, "dump"))
		RUN(&cli_recover, "-o", "recovered", "input");
	else
		RUN(&cli_correlate, "-i", "input", "-o", "out", "host.tsync", "guest.tsync");
	return 0;
}
