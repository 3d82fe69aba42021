// SPDX-License-Identifier: GPL-2.0
/* tsync profile: where CPU time went, by function; as a table, folded stacks or JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../lib/analysis/profile.h"
#include "../record/count.h"
#include "choose.h"
#include "symbols.h"

#define DEFAULT_ROWS 30
#define NAME_COLUMNS 48

enum {
	KEY_FOLDED = CLI_FIRST_KEY,
	KEY_MACHINE,
	KEY_TASK,
	KEY_TOP,
	KEY_SORT,
	KEY_OVERFLOWS,
};

static const char *const mode_names[] = { "kernel", "user", "guest", "idle" };

static struct {
	bool folded, by_total, overflows;
	const char *machine;
	struct tsync_task_choice task;
	u64 rows; /* 0 if not given */
} chosen;

static int take_option(int key, const char *value)
{
	switch (key) {
	case KEY_FOLDED:
		chosen.folded = true;
		return TSYNC_DONE;
	case KEY_OVERFLOWS:
		chosen.overflows = true;
		return TSYNC_DONE;
	case KEY_MACHINE:
		chosen.machine = cli_trim(value);
		return TSYNC_DONE;
	case KEY_TASK:
		return cli_choose_task("profile", value, &chosen.task);
	case KEY_SORT:
		value = cli_trim(value);
		chosen.by_total = !strcasecmp(value, "total");
		if (chosen.by_total || !strcasecmp(value, "self"))
			return TSYNC_DONE;
		return tsync_usage("profile", "--sort: '%s' is neither self nor total",
				   tsync_safe(value));
	case KEY_TOP:
		if (!tsync_parse_count(value, &chosen.rows))
			return TSYNC_DONE;
		return tsync_usage("profile", "--top: '%s' is not a number from 1 up",
				   tsync_safe(value));
	default:
		return cli_symbols_take_option(key, value);
	}
}

static double percent(u64 part, u64 whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

static const char *unit(const struct tsync_profile *profile)
{
	static char text[32];
	const char *name = "";
	int size = (int)tsync_counter_name(profile->counter, &name);

	snprintf(text, sizeof(text), "%.*s", size, size ? name : "");
	return !profile->overflows ? "ns" : size ? text : "events";
}

static const char *amount(const struct tsync_profile *profile, u64 weight)
{
	static char text[24];

	snprintf(text, sizeof(text), "%llu", weight);
	return profile->overflows ? text : cli_duration(tsync_clamp_ns(weight));
}

static void print_splits(const struct tsync_profile *profile, const struct tsync_trace *trace,
			 int columns)
{
	printf("%-*s %9s", columns, "MACHINE", "SAMPLES");
	for (const char *const *name =
		     (const char *const[]){ "KERNEL", "USER", "GUEST", "IDLE", 0 };
	     *name; name++)
		printf(" %10s", *name);
	tsync_for_each_ptr(machine, &trace->machines) {
		const struct tsync_split *split = &profile->splits[machine->index];

		if (!split->samples)
			continue;
		printf("\n%-*s %9llu", columns, tsync_safe(machine->name), split->samples);
		for (size_t mode = 0; mode < ARRAY_SIZE(split->weight); mode++)
			printf(" %10s", amount(profile, split->weight[mode]));
	}
	printf("\n\n");
}

static void print_table(const struct tsync_profile *profile, const struct tsync_trace *trace)
{
	struct tsync_function *const *functions = profile->functions.at;
	size_t rows = MIN(chosen.rows ?: DEFAULT_ROWS, profile->functions.n);
	size_t machine_columns = strlen("MACHINE"), name_columns = strlen("FUNCTION");

	tsync_for_each_ptr(machine, &trace->machines)
		machine_columns = MAX(machine_columns, strlen(machine->name));
	for (size_t i = 0; i < rows; i++)
		name_columns = MAX(name_columns, strnlen(functions[i]->symbol->name, NAME_COLUMNS));
	print_splits(profile, trace, (int)machine_columns);
	printf("100%% is %s %s\n", amount(profile, profile->total),
	       profile->overflows ? unit(profile) : "of CPU time");
	printf("%7s %7s %10s  %-*s  %-*s  FILE\n", "SELF", "TOTAL",
	       profile->overflows ? "COUNT" : "TIME", (int)machine_columns, "MACHINE",
	       (int)name_columns, "FUNCTION");
	for (size_t i = 0; i < rows; i++) {
		const struct tsync_function *function = functions[i];

		printf("%6.2f%% %6.2f%% %10s  %-*s  %-*s  %s\n",
		       percent(function->self, profile->total),
		       percent(function->total, profile->total),
		       amount(profile, chosen.by_total ? function->total : function->self),
		       (int)machine_columns, tsync_safe(function->machine->name), (int)name_columns,
		       tsync_safe(function->symbol->name), tsync_safe(function->symbol->file));
	}
	if (rows < profile->functions.n)
		printf("and %zu more; see --top\n", profile->functions.n - rows);
}

static void print_frames(const struct tsync_call *call)
{
	if (call->caller) {
		print_frames(call->caller);
		putchar_unlocked(';');
	}
	/* The format has no way to escape its separator. */
	for (const char *p = *call->name ? tsync_safe(call->name) : "?"; *p; p++)
		putchar_unlocked(*p == ';' ? ':' : *p);
	if (call->function && call->function->symbol->kernel)
		fputs("_[k]", stdout);
}

static void print_folded(const struct tsync_profile *profile)
{
	tsync_for_each_ptr(call, &profile->calls) {
		if (call->samples) {
			print_frames(call);
			printf(" %llu\n", call->self);
		}
	}
}

static json_t *split_json(const struct tsync_machine *machine, const struct tsync_split *split)
{
	json_t *object = json_pack("{s:o, s:I}", "machine", cli_json_text(machine->name), "samples",
				   (json_int_t)split->samples);

	for (size_t mode = 0; mode < ARRAY_SIZE(mode_names); mode++)
		json_object_set_new(object, mode_names[mode],
				    json_integer((json_int_t)split->weight[mode]));
	return object;
}

static json_t *function_json(const struct tsync_function *function)
{
	const struct tsync_symbol *symbol = function->symbol;

	return json_pack("{s:o, s:o, s:o, s:b, s:b, s:I, s:I, s:I}", "machine",
			 cli_json_text(function->machine->name), "function",
			 cli_json_text(symbol->name), "file", cli_json_text(symbol->file), "kernel",
			 symbol->kernel, "resolved", symbol->resolved, "self",
			 (json_int_t)function->self, "total", (json_int_t)function->total,
			 "samples", (json_int_t)function->samples);
}

static int print_json(const struct tsync_profile *profile, const struct tsync_trace *trace)
{
	json_t *machines = json_array(), *functions = json_array();
	int err = 0;

	tsync_for_each_ptr(machine, &trace->machines)
		err |= json_array_append_new(machines,
					     split_json(machine, &profile->splits[machine->index]));
	for (size_t i = 0; i < MIN(chosen.rows ?: SIZE_MAX, profile->functions.n); i++)
		err |= json_array_append_new(functions, function_json(profile->functions.at[i]));
	return cli_print_json(err ? NULL :
				    json_pack("{s:s, s:I, s:I, s:o, s:o}", "unit", unit(profile),
					      "total", (json_int_t)profile->total, "samples",
					      (json_int_t)profile->samples, "machines", machines,
					      "functions", functions));
}

/* Why there is nothing to show, or NULL if there is. */
static const char *lack(const struct tsync_profile *profile, const struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		if (profile->splits[machine->index].samples)
			return NULL;
	}
	if (profile->overflows)
		return "no overflows: record with a counter to sample on, as in --counters cycles:1000000";
	if (profile->passed_over)
		return "no timer samples, but there are overflows: add --overflows";
	if (profile->task.name || profile->machine || profile->from_ns != TSYNC_MIN_NS ||
	    profile->to_ns != TSYNC_MAX_NS)
		return "no samples match: widen --task, --machine, --from or --to";
	return "no samples: record with --sample-hz 999, or for longer";
}

/* A tenth of the profile without names is worth a word on how to get them. */
static void advise(const struct tsync_profile *profile)
{
	u64 kernel = 0, unmapped = 0, unread = 0;

	tsync_for_each_ptr(function, &profile->functions) {
		const struct tsync_symbol *symbol = function->symbol;

		if (symbol->resolved)
			continue;
		kernel += symbol->kernel ? function->self : 0;
		unmapped += !strcmp(symbol->file, "[unknown]") ? function->self : 0;
		unread += *symbol->file == '/' ? function->self : 0;
	}
	if (kernel > profile->total / 10)
		tsync_complain("kernel addresses have no names: give --kallsyms");
	if (unmapped > profile->total / 10)
		tsync_complain("user addresses have no names: only 'tsync record' saves mappings");
	if (unread > profile->total / 10)
		tsync_complain(
			"some programs are stripped, rebuilt or not on this machine: give --symfs");
}

static int compare_totals(const void *left, const void *right)
{
	const struct tsync_function *a = *(void *const *)left, *b = *(void *const *)right;

	return tsync_compare(b->total, a->total) ?: tsync_compare(a->symbol->id, b->symbol->id);
}

static int print(struct tsync_profile *profile, const struct tsync_trace *trace, bool json)
{
	if (lack(profile, trace))
		return tsync_complain("%s", lack(profile, trace));
	tsync_profile_finish(profile);
	if (chosen.by_total && profile->functions.n)
		qsort(profile->functions.at, profile->functions.n, sizeof(void *), compare_totals);
	advise(profile);
	if (json)
		return print_json(profile, trace);
	if (chosen.folded)
		print_folded(profile);
	else
		print_table(profile, trace);
	return TSYNC_DONE;
}

static int walk(struct tsync_profile *profile, struct tsync_trace *trace,
		const struct cli_args *args)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_MAIN);
	const struct tsync_event *event;
	int status, err = !timeline;

	while (!err && (event = tsync_timeline_next(timeline)))
		err = tsync_profile_add(profile, event);
	if (err)
		status = cli_fail();
	else if (cli_may_show(timeline, args, &status))
		status = print(profile, trace, args->json) ?: status;
	tsync_timeline_close(timeline);
	return status;
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct tsync_profile profile = {
		.overflows = chosen.overflows,
		.task = chosen.task,
		.from_ns = args->from_ns,
		.to_ns = args->to_ns,
	};
	int status;

	if (chosen.folded && args->json)
		return tsync_usage("profile", "give --folded or --json, not both");
	if (chosen.machine && cli_find_machine("profile", trace, chosen.machine,
					       strlen(chosen.machine), &profile.machine))
		return TSYNC_USAGE;
	status = cli_symbols_open("profile", trace, &profile.symbols) ?:
									walk(&profile, trace, args);
	tsync_profile_free(&profile);
	tsync_symbols_close(profile.symbols);
	return status;
}

static const struct option options[] = {
	{ "folded", no_argument, NULL, KEY_FOLDED },
	{ "machine", required_argument, NULL, KEY_MACHINE },
	{ "task", required_argument, NULL, KEY_TASK },
	{ "top", required_argument, NULL, KEY_TOP },
	{ "sort", required_argument, NULL, KEY_SORT },
	{ "overflows", no_argument, NULL, KEY_OVERFLOWS },
	CLI_SYMBOLS_OPTIONS,
	{ 0 },
};

const struct cli_command cli_profile = {
	.name = "profile",
	.summary = "show where CPU time went, by function",
	.help = "Usage: tsync profile [OPTION]... FILE...\n"
		"Shows where the CPU time of a host and its guests went, by function.\n\n"
		"  --folded        print stacks and their nanoseconds, for flame-graph tools\n"
		"  --machine NAME  only this machine\n"
		"  --task NAME|PID only this thread or process, and any guest that it runs\n"
		"  --top N         print this many functions (30; in JSON, all)\n"
		"  --sort KEY      by self time, or by total time with callees (self)\n"
		"  --overflows     use the samples of a counter such as cycles, not the timer's\n" CLI_SYMBOLS_HELP,
	.example = "tsync profile --folded --symfs /srv/vm1 host.tsync vm1.tsync > stacks.txt",
	.options = options,
	.take_option = take_option,
	.run = run,
};
