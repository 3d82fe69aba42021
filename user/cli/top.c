// SPDX-License-Identifier: GPL-2.0
/* tsync top: report's figures for the running machine, one interval after another. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../lib/analysis/live.h"
#include "../record/count.h"
#include "../record/input.h"
#include "report.h"
#include "screen.h"

#define MAX_INTERVAL_S 60

static const char help[] =
	"Usage: tsync top [OPTION]... [STREAM]\n"
	"Shows where the time of this machine and its vCPUs goes, live. q quits; arrows scroll.\n"
	"STREAM is a pipe or file to read instead of the module's buffer.\n"
	"\n"
	"  -d, --interval SECONDS  between updates (1), from 0.1 to 60\n"
	"  -n, --count N           rows in each table (5)\n"
	"  --updates N             quit after this many\n"
	"  --json                  print each update as report's JSON\n"
	"\n"
	"Example: tsync top <(ssh root@board cat " TSYNC_SYSFS "/buffer)\n";

struct top {
	long long interval_ns;
	u64 rows, updates_left;
	bool json, on_screen, shown;
	s64 due_ns; /* 0 during the first sweep, which is the past */
	struct tsync_live live;
	struct tsync_input input;
};

static void print(FILE *to, const struct top *top, const struct tsync_account *account)
{
	u64 lost = 0;

	tsync_for_each(cpu, &account->activity.cpus)
		lost += cpu->cpu->tally.lost;
	fprintf(to, "tsync top: the last %s", cli_duration(account->to_ns - account->from_ns));
	if (lost)
		fprintf(to, "; %llu records lost", lost);
	fputs(top->on_screen ? "    (q quits, arrows scroll)" : "", to);
	report_print(to, account, top->rows);
}

static int show(struct top *top, const struct tsync_account *account)
{
	char *text;
	size_t size;
	FILE *page;

	top->shown = true;
	top->updates_left--;
	if (top->json)
		return report_print_json(account) || fflush(stdout);
	if (!top->on_screen) {
		print(stdout, top, account);
		return putchar('\n') < 0 || fflush(stdout);
	}
	page = open_memstream(&text, &size);
	if (page)
		print(page, top, account);
	if (!page || fclose(page)) {
		screen_close();
		return tsync_complain("out of memory");
	}
	screen_show(text);
	return TSYNC_DONE;
}

static int fail(void)
{
	screen_close();
	return cli_fail();
}

static int take_watermark(struct top *top, const struct tsync_piece *piece)
{
	const struct tsync_account *account;
	bool first = !top->due_ns;
	s64 ns;

	ns = tsync_clamp_ns(tsync_watermark_ns(piece));
	if (top->on_screen && !screen_take_keys(false))
		top->updates_left = 0;
	if (ns < top->due_ns || !top->updates_left)
		return TSYNC_DONE;
	/* Sweeps come about every 100 ms, so take the nearest. */
	top->due_ns = ns + top->interval_ns - 50 * NSEC_PER_MSEC;
	account = tsync_live_turn(&top->live, piece);
	if (!account)
		return fail();
	return first ? TSYNC_DONE : show(top, account);
}

static int take(struct top *top, const struct tsync_piece *piece)
{
	if (__le32_to_cpu(piece->checksum) != tsync_piece_checksum(piece))
		return TSYNC_DONE;
	if (tsync_is_watermark(piece))
		return take_watermark(top, piece);
	if (piece->kind != TSYNC_PIECE_BLOCK || piece->flags & TSYNC_PIECE_HISTORY)
		return TSYNC_DONE;
	return tsync_live_add(&top->live, piece) ? fail() : TSYNC_DONE;
}

static int follow(struct top *top)
{
	enum tsync_input_status input = TSYNC_INPUT_AGAIN;
	struct tsync_piece *piece;
	int status = TSYNC_DONE;

	while (!status && top->updates_left && input < TSYNC_INPUT_END) {
		input = tsync_input_next(&top->input, &piece);
		if (input == TSYNC_INPUT_PIECE)
			status = take(top, piece);
	}
	/* The last page stays up to be read. */
	if (input == TSYNC_INPUT_END && top->on_screen && top->shown)
		screen_take_keys(true);
	screen_close();
	tsync_live_free(&top->live);
	if (input == TSYNC_INPUT_END && !top->shown)
		return tsync_complain("%s ended before a whole interval: is recording switched on?",
				      top->input.name);
	if (input == TSYNC_INPUT_ERROR && top->on_screen)
		return tsync_complain("%s cannot be read as a tsync stream", top->input.name);
	return input == TSYNC_INPUT_ERROR ? TSYNC_FAILED : status;
}

static int run(struct top *top, const char *path)
{
	int status;

	if (path) {
		top->input.name = strdupa(tsync_safe(path));
		top->input.fd = open(path, O_RDONLY | O_CLOEXEC);
		if (top->input.fd < 0)
			return tsync_complain("%s: %m", top->input.name);
	} else if (tsync_input_open_buffer(&top->input)) {
		return TSYNC_FAILED;
	}
	top->on_screen = !top->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
	if (top->on_screen && !screen_open())
		return tsync_complain("this terminal is not known: set TERM, or pipe through cat");
	if (top->on_screen)
		screen_show(NULL);
	status = follow(top);
	close(top->input.fd);
	return status;
}

static int take_option(struct top *top, int key, char **argv)
{
	u64 *number = key == 'n' ? &top->rows : &top->updates_left;

	switch (key) {
	case 'd':
		if (tsync_parse_time(optarg, &top->interval_ns) ||
		    top->interval_ns < NSEC_PER_SEC / 10 ||
		    top->interval_ns > MAX_INTERVAL_S * NSEC_PER_SEC)
			return tsync_usage("top", "-d: '%s' is not from 0.1 to %d seconds",
					   tsync_safe(optarg), MAX_INTERVAL_S);
		return TSYNC_DONE;
	case 'n':
	case 'u':
		if (tsync_parse_count(optarg, number))
			return tsync_usage("top", "'%s' is not a number above 0",
					   tsync_safe(optarg));
		return TSYNC_DONE;
	case 'j':
		top->json = true;
		return TSYNC_DONE;
	default:
		return tsync_bad_option("top", key, argv);
	}
}

static int top_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'n' },
		{ "updates", required_argument, NULL, 'u' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct top top = { .interval_ns = NSEC_PER_SEC, .rows = 5, .updates_left = UINT64_MAX };
	int key, status;

	while ((key = getopt_long(argc, argv, ":d:n:h", options, NULL)) != -1) {
		if (key == 'h')
			return fputs(help, stdout) < 0;
		status = take_option(&top, key, argv);
		if (status)
			return status;
	}
	if (argc - optind > 1)
		return tsync_usage("top", "it reads one stream; 'tsync report' takes several");
	return run(&top, argv[optind]);
}

const struct cli_command cli_top = {
	.name = "top",
	.summary = "show report's figures live",
	.main = top_main,
};
