// SPDX-License-Identifier: GPL-2.0
/* tsync why, as text and as JSON. */
#include <math.h>

#include "why.h"

#define SENTENCE_SIZE 2048
#define MAX_CAUSES 6
#define MAX_OTHERS 3
#define BAR_COLUMNS 40

static const struct {
	const char *key, *before, *after;
} kinds[TSYNC_NR_DELAY_KINDS] = {
	[TSYNC_DELAY_TIMER] = { "timer", "ran", "late for its timer" },
	[TSYNC_DELAY_WAKEUP] = { "wakeup", "waited", "to run after it was woken" },
	[TSYNC_DELAY_PREEMPTED] = { "preempted", "waited", "to run again after it was preempted" },
	[TSYNC_DELAY_STOLEN] = { "stolen", "lost", "while its guest thought that it ran" },
	[TSYNC_DELAY_INTERRUPTED] = { "interrupted", "lost", "in an interrupt" },
};

const char *why_what(const struct tsync_delay *delay)
{
	const struct tsync_victim *victim = &delay->victim;
	static char text[SENTENCE_SIZE];

	snprintf(text, sizeof(text), "%s (pid %u) on %s %s %s%s %s,", tsync_safe(victim->comm),
		 victim->pid, tsync_safe(victim->machine->name), kinds[victim->kind].before,
		 victim->unfinished ? "at least " : "", cli_duration(victim->total_ns),
		 kinds[victim->kind].after);
	return text;
}

const char *why_because(const struct tsync_delay *delay)
{
	const struct tsync_cause *cause = delay->blame.causes.at;
	s64 lead_ns = cause->ns - (delay->blame.causes.n > 1 ? cause[1].ns : 0);
	double percent = cli_percent(cause->ns, delay->victim.total_ns);
	static char text[SENTENCE_SIZE];

	if (cause->kind == TSYNC_CAUSE_UNKNOWN)
		return "and the recordings do not show why.";
	/* An error moves time from one cause to another at each end. */
	snprintf(text, sizeof(text), "%sbecause %s.",
		 lead_ns / 4 < delay->victim.error_ns ? "perhaps " :
		 percent >= 90			      ? "" :
		 percent >= 50			      ? "mostly " :
							"partly ",
		 cli_cause_clause(cause));
	return text;
}

static void print_causes(const struct tsync_delay *delay)
{
	s64 total_ns = delay->victim.total_ns, rest_ns = total_ns;
	size_t left = delay->blame.causes.n;

	tsync_for_each(cause, &delay->blame.causes) {
		if (left > 1 && cause - delay->blame.causes.at == MAX_CAUSES - 1)
			break;
		printf("  %9s %5.1f%%  %s", cli_duration(cause->ns),
		       cli_percent(cause->ns, total_ns), cli_cause_label(cause));
		if (cause->overhead_ns > total_ns / 20)
			printf(", with %s of its interrupts and exits",
			       cli_duration(cause->overhead_ns));
		puts(tsync_cause_is_uncertain(delay, cause) ? " (uncertain)" : "");
		rest_ns -= cause->ns;
		left--;
	}
	if (left)
		printf("  %9s %5.1f%%  %zu smaller causes\n", cli_duration(rest_ns),
		       cli_percent(rest_ns, total_ns), left);
}

static void print_others(const struct tsync_stall *stall)
{
	const struct tsync_victim *told = &stall->delay->victim;
	size_t shown = 0;

	tsync_for_each(victim, &stall->victims) {
		if (shown == MAX_OTHERS ||
		    (victim->machine == told->machine && victim->pid == told->pid))
			continue;
		printf("%s%s on %s", shown++ ? ", " : "  It also held up ",
		       tsync_safe(victim->comm), tsync_safe(victim->machine->name));
	}
	if (stall->victims.n > shown + 1)
		printf(" and %zu more", stall->victims.n - shown - 1);
	if (shown)
		puts(".");
}

static void print_stall(const struct tsync_stall *stall)
{
	const struct tsync_victim *victim = &stall->delay->victim;

	printf("%s\n%s\n\n", why_what(stall->delay), why_because(stall->delay));
	print_causes(stall->delay);
	printf("\n  From %s to %s", cli_time(victim->start_ns),
	       cli_time(victim->start_ns + victim->total_ns));
	if (victim->cpu)
		printf(", on CPU %u", victim->cpu->id);
	puts(victim->unfinished ? ", where the records end." : ".");
	if (victim->error_ns)
		printf("  Its clock is placed only to within %s, and so is each cause.\n",
		       cli_duration(victim->error_ns));
	print_others(stall);
}

static void print_ranking(const struct tsync_ranking *ranking)
{
	printf("\n%3s %9s  %-11s  %-26s  %s\n", "#", "delay", "kind", "task", "main cause");
	tsync_for_each(stall, &ranking->stalls) {
		const struct tsync_victim *victim = &stall->delay->victim;
		const struct tsync_cause *cause = stall->delay->blame.causes.at;
		int columns;

		printf("%3zu %9s%c %-11s  ", (size_t)(stall - ranking->stalls.at) + 1,
		       cli_duration(victim->total_ns), victim->unfinished ? '+' : ' ',
		       kinds[victim->kind].key);
		columns = printf("%s on %s", tsync_safe(victim->comm),
				 tsync_safe(victim->machine->name));
		printf("%*s  %3.0f%% %s\n", MAX(26 - columns, 0), "",
		       cli_percent(cause->ns, victim->total_ns), cli_cause_label(cause));
	}
}

/* The bars are logarithmic, or the tail that matters would not show. */
static void print_histogram(const u64 *decades)
{
	static const char *const labels[TSYNC_DECADES] = {
		"< 1 us", "< 10 us", "< 100 us", "< 1 ms", "< 10 ms", "< 100 ms", "< 1 s", ">= 1 s",
	};
	unsigned int first = TSYNC_DECADES, last = 0;
	u64 most = 0, all = 0;

	for (unsigned int i = 0; i < TSYNC_DECADES; i++) {
		first = decades[i] ? MIN(first, i) : first;
		last = decades[i] ? i : last;
		most = MAX(most, decades[i]);
		all += decades[i];
	}
	if (all)
		printf("\nLatency of %llu wake-ups, from deadline or waking until running (log scale)\n",
		       all);
	for (unsigned int i = first; i <= last; i++) {
		printf("  %9s %9llu%s", labels[i], decades[i], decades[i] ? "  " : "");
		for (long bar =
			     lround(BAR_COLUMNS * log1p((double)decades[i]) / log1p((double)most));
		     bar > 0; bar--)
			putchar('#');
		putchar('\n');
	}
}

static void print_notes(const struct tsync_why *why, const struct tsync_trace *trace)
{
	tsync_for_each_ptr(machine, &trace->machines) {
		u64 lost = 0;

		tsync_for_each_ptr(cpu, &machine->cpus)
			lost += cpu->tally.lost;
		if (lost)
			printf("\n%s lost %llu records: a delay may hide there. Raise buffer_kb.\n",
			       tsync_safe(machine->name), lost);
		if (machine->is_guest && !machine->host && !machine->vcpus.n)
			printf("\n%s is a guest: add its host's recording to see causes outside it.\n",
			       tsync_safe(machine->name));
	}
	if (why->unpaired)
		printf("\nWaits not measured, since some CPU's records are missing then: %llu\n",
		       why->unpaired);
}

void why_print(const struct tsync_why *why, const struct tsync_trace *trace, size_t chosen)
{
	if (why->ranking.stalls.n)
		print_stall(&why->ranking.stalls.at[chosen]);
	else
		puts("No delay was recorded. why needs the sched group, and timer, irq and kvm help.");
	if (why->ranking.stalls.n > 1)
		print_ranking(&why->ranking);
	print_histogram(why->decades);
	print_notes(why, trace);
}

static json_t *victim_json(const struct tsync_victim *victim)
{
	return json_pack("{so so sI so ss sI sI sb sI}", "machine",
			 cli_json_text(victim->machine->name), "task", cli_json_text(victim->comm),
			 "pid", (json_int_t)victim->pid, "cpu",
			 victim->cpu ? json_integer(victim->cpu->id) : json_null(), "kind",
			 kinds[victim->kind].key, "start", (json_int_t)victim->start_ns, "total_ns",
			 (json_int_t)victim->total_ns, "unfinished", victim->unfinished, "error_ns",
			 (json_int_t)victim->error_ns);
}

static json_t *stall_json(const struct tsync_stall *stall)
{
	json_t *object = victim_json(&stall->delay->victim);
	json_t *causes = json_array(), *victims = json_array();

	tsync_for_each(cause, &stall->delay->blame.causes) {
		json_t *item = cli_cause_json(cause);

		json_object_set_new(item, "uncertain",
				    json_boolean(tsync_cause_is_uncertain(stall->delay, cause)));
		json_array_append_new(causes, item);
	}
	tsync_for_each(victim, &stall->victims)
		json_array_append_new(victims, victim_json(victim));
	json_object_set_new(object, "causes", causes);
	json_object_set_new(object, "victims", victims);
	return object;
}

json_t *why_json(const struct tsync_why *why)
{
	json_t *delays = json_array(), *histogram = json_array();
	json_int_t from_ns = 0;

	tsync_for_each(stall, &why->ranking.stalls)
		json_array_append_new(delays, stall_json(stall));
	for (unsigned int i = 0; i < TSYNC_DECADES; i++) {
		json_array_append_new(histogram, json_pack("{sI sI}", "from_ns", from_ns, "count",
							   (json_int_t)why->decades[i]));
		from_ns = from_ns ? 10 * from_ns : NSEC_PER_USEC;
	}
	return json_pack("{so so sI}", "delays", delays, "histogram", histogram, "unmeasured",
			 (json_int_t)why->unpaired);
}
