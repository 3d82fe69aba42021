// SPDX-License-Identifier: GPL-2.0
/* tsync snapshot */
#include <getopt.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "count.h"
#include "kallsyms.h"
#include "recorder.h"
#include "size.h"
#include "watch.h"

#define SECOND_NS 1000000000LL
#define DEFAULT_MEMORY_IN_RINGS 8

static const char help[] =
	"Usage: tsync snapshot [-o FILE] [--on-trigger [OPTION]...]\n"
	"Saves what the rings hold now, or the time around each trigger. Recording goes on.\n"
	"\n"
	"  -o, --output FILE   where to (" TSYNC_DEFAULT_OUTPUT "); - is standard output\n"
	"  --on-trigger        wait for triggers, and save trace.1.tsync, trace.2.tsync and so on\n"
	"  --trust-vm PID      also for triggers in the guest of this VM process; repeatable\n"
	"  --vm-interval TIME  take one trigger from each VM in this time at most (10s)\n"
	"  --before TIME       how much to save before a trigger (5s)\n"
	"  --after TIME        and after it (500ms)\n"
	"  --max-count N       end at this many snapshots, those already there included (100)\n"
	"  --max-size SIZE     or when together they take this much (1G)\n"
	"  --memory SIZE       the most history to hold (8 times the size of the rings)\n"
	"\n"
	"A trigger is a write to " TSYNC_SYSFS "/trigger, or a timer later than trigger_us.\n"
	"\n"
	"Example: tsync snapshot -o spike.tsync --on-trigger --trust-vm 4242\n";

enum {
	KEY_ON_TRIGGER = 256,
	KEY_TRUST_VM,
	KEY_VM_INTERVAL,
	KEY_BEFORE,
	KEY_AFTER,
	KEY_MAX_COUNT,
	KEY_MAX_SIZE,
	KEY_MEMORY,
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "on-trigger", no_argument, NULL, KEY_ON_TRIGGER },
	{ "trust-vm", required_argument, NULL, KEY_TRUST_VM },
	{ "vm-interval", required_argument, NULL, KEY_VM_INTERVAL },
	{ "before", required_argument, NULL, KEY_BEFORE },
	{ "after", required_argument, NULL, KEY_AFTER },
	{ "max-count", required_argument, NULL, KEY_MAX_COUNT },
	{ "max-size", required_argument, NULL, KEY_MAX_SIZE },
	{ "memory", required_argument, NULL, KEY_MEMORY },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int copy_first_sweep(struct tsync_input *input, struct tsync_output *output)
{
	enum tsync_input_status status;
	struct tsync_piece *piece;

	while ((status = tsync_input_next(input, &piece)) < TSYNC_INPUT_END) {
		if (status == TSYNC_INPUT_AGAIN)
			continue;
		if (tsync_output_write(output, piece) || tsync_kallsyms_add(output, piece))
			return -1;
		if (piece->kind == TSYNC_PIECE_WATERMARK)
			return tsync_kallsyms_add(output, NULL);
	}
	if (status == TSYNC_INPUT_END)
		tsync_complain("the module was unloaded: %s is incomplete", output->path);
	return -1;
}

static int save_now(struct tsync_input *input, const char *path)
{
	static struct tsync_output output;
	int err;

	if (tsync_output_open(&output, path))
		return TSYNC_FAILED;
	err = copy_first_sweep(input, &output);
	return tsync_output_close(&output) || err ? TSYNC_FAILED : TSYNC_DONE;
}

static int save_at_triggers(struct tsync_input *input, struct tsync_watch *watch)
{
	FILE *file = fopen(TSYNC_SYSFS "/buffer_kb", "re");
	struct tsync_history *history = &watch->history;
	unsigned long long ring_kb;
	char text[32];
	int err = !file || !fgets(text, sizeof(text), file) || tsync_parse_count(text, &ring_kb);

	if (file)
		fclose(file);
	if (err)
		return tsync_complain("cannot read " TSYNC_SYSFS "/buffer_kb");
	history->generation_blocks = TSYNC_GENERATION_BLOCKS(ring_kb * 1024 / TSYNC_BLOCK_SIZE);
	if (!history->limit)
		history->limit = DEFAULT_MEMORY_IN_RINGS * ring_kb * 1024 *
				 sysconf(_SC_NPROCESSORS_CONF);
	return tsync_watch_run(watch, input);
}

static int take_watch_option(struct tsync_watch *watch, const struct option *option)
{
	const char *wanted = "a time, such as 5 or 200ms";
	unsigned long long pid;
	int err;

	switch (option->val) {
	case KEY_VM_INTERVAL:
		err = tsync_parse_time(optarg, &watch->trust.interval_ns);
		break;
	case KEY_BEFORE:
		err = tsync_parse_time(optarg, &watch->before_ns);
		break;
	case KEY_AFTER:
		err = tsync_parse_time(optarg, &watch->after_ns);
		break;
	case KEY_MAX_COUNT:
		wanted = "a number above 0";
		err = tsync_parse_count(optarg, &watch->series.max_count);
		break;
	case KEY_TRUST_VM:
		wanted = "one process id";
		err = tsync_parse_count(optarg, &pid);
		if (!err)
			return tsync_trust_add(&watch->trust, pid);
		break;
	default:
		wanted = "a size, such as 64M";
		err = tsync_parse_size(optarg, option->val == KEY_MEMORY ? &watch->history.limit :
									   &watch->series.max_size);
	}
	return err ? tsync_usage("snapshot", "--%s %s: not %s", option->name, optarg, wanted) : 0;
}

int tsync_snapshot_main(int argc, char **argv)
{
	const char *path = TSYNC_DEFAULT_OUTPUT, *needs_trigger = NULL;
	static struct tsync_watch watch;
	static struct tsync_input input;
	bool on_trigger = false;
	int key, index, status;

	watch.before_ns = 5 * SECOND_NS;
	watch.after_ns = SECOND_NS / 2;
	watch.trust.interval_ns = 10 * SECOND_NS;
	watch.series.max_count = 100;
	watch.series.max_size = 1ULL << 30;
	while ((key = getopt_long(argc, argv, ":o:h", options, &index)) != -1) {
		if (key == 'h')
			return fputs(help, stdout) < 0;
		if (key == ':' || key == '?')
			return tsync_bad_option("snapshot", key, argv);
		if (key == 'o') {
			path = optarg;
		} else if (key == KEY_ON_TRIGGER) {
			on_trigger = true;
		} else {
			needs_trigger = options[index].name;
			status = take_watch_option(&watch, &options[index]);
			if (status)
				return status;
		}
	}
	if (optind < argc)
		return tsync_usage("snapshot", "unexpected '%s'; name the file with -o",
				   argv[optind]);
	if (needs_trigger && !on_trigger)
		return tsync_usage("snapshot", "--%s needs --on-trigger", needs_trigger);
	if (on_trigger && (strcmp(path, "-") == 0 || !*basename(path)))
		return tsync_usage("snapshot", "--on-trigger needs a file name to number, not '%s'",
				   path);

	if (tsync_input_open_buffer(&input))
		return TSYNC_FAILED;
	watch.series.path = path;
	return on_trigger ? save_at_triggers(&input, &watch) : save_now(&input, path);
}
