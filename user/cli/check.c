// SPDX-License-Identifier: GPL-2.0
/* tsync check: how the recordings fit together, and whether the timeline can be trusted. */
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

/* How many steps, gaps and mappings of one CPU are listed. The rest are counted. */
#define TEXT_ITEMS 20
#define JSON_ITEMS 10000

struct gap {
	enum tsync_gap_cause cause;
	s64 ns, size_ns;
	u64 records;
};

/* In each CPU's `user`. */
struct gaps {
	TSYNC_VEC(struct gap) listed;
	u64 count;
	bool open; /* the last listed has not ended */
};

static const char *const step_names[TSYNC_NR_STEP_KINDS] = {
	"step", "restore", "pause", "migration", "suspend",
};

static int note_gap(struct gaps *gaps, const struct tsync_event *event, const struct cli_args *args)
{
	struct gap gap = { event->field[TSYNC_GAP_CAUSE], event->ns, 0,
			   event->field[TSYNC_GAP_RECORDS] };

	if (gaps->open)
		tsync_last(&gaps->listed)->size_ns = event->ns - tsync_last(&gaps->listed)->ns;
	gaps->open = false;
	if (event->type == TSYNC_EV_COVER || gap.cause == TSYNC_GAP_END ||
	    !cli_in_window(args, gap.ns) || gaps->count++ >= JSON_ITEMS)
		return 0;
	gaps->open = true;
	return tsync_push(&gaps->listed, gap);
}

static int walk(struct tsync_trace *trace, struct tsync_timeline *timeline,
		const struct cli_args *args)
{
	const struct tsync_event *event;

	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			cpu->user = tsync_alloc(1, sizeof(struct gaps));
			if (!cpu->user)
				return -1;
		}
	}
	while ((event = tsync_timeline_next(timeline))) {
		if (event->type >= TSYNC_EV_COVER && note_gap(event->cpu->user, event, args))
			return -1;
	}
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			struct gaps *gaps = cpu->user;

			/* Where coverage ends for good is no gap, unless records went with it. */
			if (gaps->open && !tsync_last(&gaps->listed)->records) {
				gaps->listed.n--;
				gaps->count--;
			}
		}
	}
	return tsync_timeline_failed(timeline) ? -1 : 0;
}

static const char *gap_name(const struct gap *gap)
{
	static char name[16];
	const char *word;
	size_t size = tsync_value_name(tsync_type_info(TSYNC_EV_GAP)->fields, gap->cause, &word);

	snprintf(name, sizeof(name), "%.*s", (int)size, word);
	return name;
}

static const char *role(const struct tsync_machine *machine)
{
	if (machine->host)
		return "guest";
	if (machine->vcpus.n)
		return "host";
	return machine->is_guest ? "guest" : "machine";
}

/* The time that all of a machine's CPUs cover, gaps aside. False if there is none. */
static bool common_window(const struct tsync_machine *machine, s64 *from_ns, s64 *to_ns)
{
	*from_ns = TSYNC_MIN_NS;
	*to_ns = TSYNC_MAX_NS;
	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (!cpu->starts_offline)
			*from_ns = MAX(*from_ns, cpu->tally.first_ns);
		if (cpu->coverage != TSYNC_OFFLINE)
			*to_ns = MIN(*to_ns, cpu->tally.last_ns);
	}
	return *from_ns <= *to_ns && *from_ns != TSYNC_MIN_NS && *to_ns != TSYNC_MAX_NS;
}

static bool is_unplaced(const struct tsync_cpu *cpu)
{
	return !cpu->tally.shown && cpu->tally.left_out;
}

static void print_changes(const struct tsync_cpu *cpu, const struct cli_args *args)
{
	const struct gaps *gaps = cpu->user;
	u64 steps = 0;

	tsync_for_each(step, &cpu->steps) {
		if (cli_in_window(args, step->ns) && steps++ < TEXT_ITEMS)
			printf("    %s  %s of %s%s\n", cli_time(step->ns), step_names[step->kind],
			       step->kind <= TSYNC_RESTORE && step->size_ns > 0 ? "+" : "",
			       cli_duration(step->size_ns));
	}
	if (steps > TEXT_ITEMS)
		printf("    and %llu more steps\n", steps - TEXT_ITEMS);
	for (size_t i = 0; i < MIN(gaps->listed.n, TEXT_ITEMS); i++) {
		const struct gap *gap = &gaps->listed.at[i];

		printf("    %s  gap of %s: %s", cli_time(gap->ns), cli_duration(gap->size_ns),
		       gap_name(gap));
		printf(gap->records ? ", %llu records\n" : "\n", gap->records);
	}
	if (gaps->count > TEXT_ITEMS)
		printf("    and %llu more gaps\n", gaps->count - TEXT_ITEMS);
}

static void print_count(u64 count, const char *what)
{
	if (count)
		printf(", %llu %s", count, what);
}

static void print_cpu(const struct tsync_cpu *cpu, const struct cli_args *args)
{
	const struct tsync_tally *tally = &cpu->tally;

	printf("  CPU %u: %llu events, %llu lost", cpu->id, tally->shown, tally->lost);
	print_count(tally->left_out,
		    cpu->machine->host ? "beyond the host's recording" : "beyond any clock sample");
	print_count(tally->ambiguous, "ambiguous after a step");
	if (cpu->machine->host)
		printf(", %llu outside its vCPU's runs", tally->outside);
	putchar('\n');

	if (is_unplaced(cpu)) {
		printf("    not placed: it has no %s in the time covered\n",
		       cpu->machine->host ? "beacon or run" : "clock sample");
	} else if (cpu->method == TSYNC_WALL) {
		printf("    wall, error unknown: as good as the machines' NTP or PTP\n");
	} else if (cpu->method != TSYNC_OWN_CLOCK || tally->error_ns) {
		printf("    %s, error %s", tsync_method_names[cpu->method],
		       cli_duration(tally->error_ns));
		if (cpu->vcpu && cpu->vcpu->isa != TSYNC_ISA_UNREADABLE)
			printf(", vCPU %u", cpu->vcpu->id);
		if (cpu->vcpu)
			printf(", thread %u of process %u", cpu->vcpu->pid, cpu->vcpu->tgid);
		print_count(cpu->beacons_matched, "beacons");
		print_count(cpu->beacons_contested, "also claimed by another VM");
		print_count(cpu->beacons_wrong, "against the host's offset");
		putchar('\n');
	}
	print_changes(cpu, args);
}

static void print_machine(const struct tsync_machine *machine, const struct cli_args *args)
{
	s64 from_ns, to_ns;

	printf("%s: %s", tsync_safe(machine->name), role(machine));
	if (machine->host)
		printf(" of %s", tsync_safe(machine->host->name));
	else if (machine->is_guest && !machine->vcpus.n)
		printf(" without its host's recording");
	printf(", Linux %s %s, in %s%s\n", tsync_safe(machine->release), tsync_safe(machine->arch),
	       tsync_safe(machine->file->path), machine->file->cut ? " (cut short)" : "");
	if (common_window(machine, &from_ns, &to_ns))
		printf("  all CPUs cover %s to %s (%s)\n", cli_time(from_ns), cli_time(to_ns),
		       cli_duration(to_ns - from_ns));
	else
		printf("  no moment is covered by all CPUs\n");
	tsync_for_each_ptr(cpu, &machine->cpus)
		print_cpu(cpu, args);
}

static json_t *json_steps(const struct tsync_cpu *cpu, const struct cli_args *args)
{
	json_t *list = json_array();

	tsync_for_each(step, &cpu->steps) {
		if (cli_in_window(args, step->ns) && json_array_size(list) < JSON_ITEMS)
			json_array_append_new(list, json_pack("{ss sI sI}", "kind",
							      step_names[step->kind], "ts",
							      step->ns, "size_ns", step->size_ns));
	}
	return list;
}

static json_t *json_gaps(const struct gaps *gaps)
{
	json_t *list = json_array();

	tsync_for_each(gap, &gaps->listed)
		json_array_append_new(list, json_pack("{ss sI sI sI}", "cause", gap_name(gap), "ts",
						      gap->ns, "size_ns", gap->size_ns, "records",
						      gap->records));
	return list;
}

static json_t *json_mappings(const struct tsync_cpu *cpu)
{
	const struct tsync_mapping *last = NULL;
	json_t *list = json_array();

	tsync_for_each_ptr(segment, &cpu->segments) {
		const struct tsync_mapping *mapping = &segment->mapping;

		if ((!last || !tsync_mapping_equal(last, mapping)) &&
		    json_array_size(list) < JSON_ITEMS)
			json_array_append_new(list,
					      json_pack("{sI sI sI si}", "ts", segment->start_ns,
							"offset", mapping->offset, "ratio",
							mapping->ratio, "fraction_bits",
							mapping->fraction_bits));
		last = mapping;
	}
	return list;
}

static json_t *json_vcpu(const struct tsync_vcpu *vcpu)
{
	if (!vcpu)
		return json_null();
	return json_pack("{so so sI sI}", "host", cli_json_text(vcpu->host->name), "id",
			 vcpu->isa == TSYNC_ISA_UNREADABLE ? json_null() : json_integer(vcpu->id),
			 "thread", (s64)vcpu->pid, "process", (s64)vcpu->tgid);
}

static json_t *json_cpu(const struct tsync_cpu *cpu, const struct cli_args *args)
{
	const struct tsync_tally *tally = &cpu->tally;
	bool bounded = cpu->method != TSYNC_WALL && !is_unplaced(cpu);
	const struct {
		const char *key;
		u64 count;
	} counts[] = {
		{ "events", tally->shown },
		{ "decoded", tally->decoded },
		{ "lost", tally->lost },
		{ "earlier", tally->earlier },
		{ "left_out", tally->left_out },
		{ "outside", tally->outside },
		{ "ambiguous", tally->ambiguous },
		{ "beacons", cpu->beacons_matched },
		{ "beacons_contested", cpu->beacons_contested },
		{ "beacons_wrong", cpu->beacons_wrong },
	};
	json_t *object = json_pack("{si ss so so}", "cpu", cpu->id, "method",
				   is_unplaced(cpu) ? "none" : tsync_method_names[cpu->method],
				   "error_ns",
				   bounded ? json_integer(tally->error_ns) : json_null(), "vcpu",
				   json_vcpu(cpu->vcpu));

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json_object_set_new(object, counts[i].key, json_integer((s64)counts[i].count));
	json_object_set_new(object, "mappings", json_mappings(cpu));
	json_object_set_new(object, "steps", json_steps(cpu, args));
	json_object_set_new(object, "gaps", json_gaps(cpu->user));
	return object;
}

static json_t *json_machine(const struct tsync_machine *machine, const struct cli_args *args)
{
	json_t *cpus = json_array(), *window = json_null();
	s64 from_ns, to_ns;

	tsync_for_each_ptr(cpu, &machine->cpus)
		json_array_append_new(cpus, json_cpu(cpu, args));
	if (common_window(machine, &from_ns, &to_ns))
		window = json_pack("{sI sI}", "from", from_ns, "to", to_ns);
	return json_pack("{so ss so so so so ss sI sb so so}", "name", cli_json_text(machine->name),
			 "role", role(machine), "host",
			 machine->host ? cli_json_text(machine->host->name) : json_null(),
			 "release", cli_json_text(machine->release), "arch",
			 cli_json_text(machine->arch), "file", cli_json_text(machine->file->path),
			 "method", tsync_method_names[machine->method], "damaged_bytes",
			 machine->file->damaged_bytes, "cut", machine->file->cut, "window", window,
			 "cpus", cpus);
}

static int print_report(struct tsync_trace *trace, const struct cli_args *args, bool trusted)
{
	json_t *machines;

	if (!args->json) {
		tsync_for_each_ptr(machine, &trace->machines)
			print_machine(machine, args);
		printf("Times are %s of %s%s. The timeline %s be trusted.\n",
		       trace->wall_clock ? "CLOCK_REALTIME" : "CLOCK_MONOTONIC_RAW",
		       trace->wall_clock ? "the host of " : "",
		       tsync_safe(trace->machines.at[0]->name), trusted ? "can" : "cannot");
		return TSYNC_DONE;
	}
	machines = json_array();
	tsync_for_each_ptr(machine, &trace->machines)
		json_array_append_new(machines, json_machine(machine, args));
	return cli_print_json(json_pack("{sb ss so}", "trusted", trusted, "clock",
					trace->wall_clock ? "realtime" : "monotonic_raw",
					"machines", machines));
}

static int run(struct tsync_trace *trace, const struct cli_args *args)
{
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_ALL);
	int status;

	if (!timeline)
		return cli_fail();
	if (walk(trace, timeline, args)) {
		status = cli_fail();
	} else {
		bool trusted = !tsync_timeline_verdict(timeline);

		status = print_report(trace, args, trusted);
		fflush(stdout);
		status = trusted ? status : cli_fail();
	}
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			if (cpu->user)
				free(((struct gaps *)cpu->user)->listed.at);
			free(cpu->user);
		}
	}
	tsync_timeline_close(timeline);
	return status;
}

const struct cli_command cli_check = {
	.name = "check",
	.summary = "say how recordings fit together, and whether to trust the timeline",
	.help = "Usage: tsync check [OPTION]... FILE...\n"
		"Lists machines, each vCPU's method and error, clock steps, gaps and losses.\n"
		"Exits 1 if the timeline cannot be trusted. --from and --to limit only the lists.\n\n",
	.example = "tsync check host.tsync guest.tsync",
	.run = run,
};
