// SPDX-License-Identifier: GPL-2.0
/* tsync report: where time went. */
#include "../record/count.h"
#include "report.h"

static u64 rows = 10;

static int take_option(int key, const char *value)
{
	if (tsync_parse_count(value, &rows))
		return tsync_usage("report", "-n: '%s' is not a number of rows", tsync_safe(value));
	return TSYNC_DONE;
}

static int show(struct tsync_account *account, const struct cli_args *args)
{
	if (tsync_account_end(account))
		return cli_fail();
	if (account->to_ns == account->from_ns)
		return tsync_complain(
			"nothing was recorded in that time; 'tsync check' says what was");
	if (args->json)
		return report_print_json(account);
	printf("%s, from %s to %s\n", cli_duration(account->to_ns - account->from_ns),
	       cli_time(account->from_ns), cli_time(account->to_ns));
	report_print(stdout, account, rows);
	return TSYNC_DONE;
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_LOOSE);
	struct tsync_account account = { 0 };
	int status;

	if (!timeline || tsync_account_begin(&account, trace, args->from_ns, args->to_ns) ||
	    tsync_account_walk(&account, timeline))
		status = cli_fail();
	else if (cli_may_show(timeline, args, &status))
		status |= show(&account, args);
	tsync_account_free(&account);
	tsync_timeline_close(timeline);
	return status;
}

const struct cli_command cli_report = {
	.name = "report",
	.summary = "say where time went, per machine, vCPU, task and exit",
	.help = "Usage: tsync report [OPTION]... FILE...\n"
		"Says where time went: per machine, CPU, task, vCPU and exit reason.\n\n"
		"  -n, --count N   rows in each table (10); JSON has them all\n",
	.example = "tsync report host.tsync guest.tsync",
	.letters = "n:",
	.options = (const struct option[]){ { "count", required_argument, NULL, 'n' }, { 0 } },
	.take_option = take_option,
	.run = run,
};
