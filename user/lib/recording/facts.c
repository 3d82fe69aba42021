// SPDX-License-Identifier: GPL-2.0
/* What is known of a machine before its events are placed: the contents of its sync rings. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cursor.h"
#include "load.h"
#include "tasks.h"

/* A pid has 22 bits, and where KVM is unreadable the id is a pid. */
static u64 vcpu_key(const u64 *fields)
{
	return fields[TSYNC_VCPU_VM] << 44 ^ fields[TSYNC_VCPU_TGID] << 22 ^ fields[TSYNC_VCPU_ID];
}

struct tsync_vcpu *tsync_vcpu_find(const struct tsync_machine *host, const u64 *fields)
{
	return tsync_map_get(&host->vcpu_map, vcpu_key(fields));
}

struct tsync_vcpu *tsync_vcpu_get(struct tsync_machine *host, const u64 *fields)
{
	struct tsync_vcpu *vcpu = tsync_vcpu_find(host, fields);

	if (!vcpu) {
		if (tsync_count(host, &host->trace->nr_vcpus, TSYNC_MAX_VCPUS, "vCPUs"))
			return NULL;
		vcpu = tsync_push_new(&host->vcpus, &host->trace->pool);
		if (!vcpu || tsync_map_set(&host->vcpu_map, vcpu_key(fields), vcpu))
			return NULL;
		vcpu->host = host;
		vcpu->tgid = fields[TSYNC_VCPU_TGID];
		vcpu->vm = fields[TSYNC_VCPU_VM];
		vcpu->id = fields[TSYNC_VCPU_ID];
	}
	vcpu->pid = fields[TSYNC_VCPU_PID];
	return vcpu;
}

static void read_identity(struct tsync_machine *machine, const struct tsync_event *event)
{
	char *const names[] = { machine->name, machine->release, machine->arch };
	const char *text = event->text, *end = text + event->text_size;

	machine->counter_hz = event->field[TSYNC_MACHINE_HZ];
	machine->is_guest = event->field[TSYNC_MACHINE_GUEST];
	machine->online_cpus = MAX(machine->online_cpus, event->field[TSYNC_MACHINE_CPUS]);
	for (size_t i = 0; i < ARRAY_SIZE(names) && text < end; i++) {
		const char *stop = memchr(text, '\n', end - text) ?: end;

		snprintf(names[i], TSYNC_NAME_SIZE, "%.*s", (int)MIN(stop - text, 64), text);
		text = stop + 1;
	}
}

static int add_sample(struct tsync_cpu *cpu, struct tsync_sync_record at, const u64 *field)
{
	struct tsync_clock_sample sample = {
		.at = at,
		.half_width = (u32)field[TSYNC_CLOCK_WIDTH] / 2,
		.raw_ns = tsync_clamp_ns(field[TSYNC_CLOCK_RAW]),
		.mono_ns = tsync_clamp_ns(field[TSYNC_CLOCK_MONO]),
		.boot_ns = tsync_clamp_ns(field[TSYNC_CLOCK_BOOT]),
		.real_ns = tsync_clamp_ns(field[TSYNC_CLOCK_REAL]),
		.local_ns = tsync_clamp_ns(field[TSYNC_CLOCK_LOCAL]),
		.sched_ns = tsync_clamp_ns(field[TSYNC_CLOCK_SCHED]),
	};

	/* The machine was paused, or its counter set, in the middle of the reading. */
	if (field[TSYNC_CLOCK_WIDTH] > UINT32_MAX)
		return 0;
	sample.at.counter += sample.half_width;
	return tsync_push(&cpu->samples, sample);
}

static int add_sighting(struct tsync_cpu *cpu, struct tsync_sync_record at, const u64 *field)
{
	struct tsync_sighting sighting = {
		.at = at,
		.token = field[TSYNC_BEACON_TOKEN],
		.flags = field[TSYNC_BEACON_FLAG_BITS],
		.cpu = cpu,
		.vcpu = tsync_vcpu_get(cpu->machine, &field[TSYNC_BEACON_PID]),
	};

	sighting.at.counter -= field[TSYNC_BEACON_SPAN];
	return sighting.vcpu ? tsync_push(&cpu->sightings, sighting) : -1;
}

static int add_fact(struct tsync_cpu *cpu, struct tsync_sync_record at,
		    const struct tsync_event *event)
{
	const u64 *field = event->field;

	switch (event->type) {
	case TSYNC_EV_MACHINE:
		read_identity(cpu->machine, event);
		return 0;
	case TSYNC_EV_CLOCK:
		return add_sample(cpu, at, field);
	case TSYNC_EV_PAIRING:
		at.counter = field[TSYNC_PAIRING_COUNTER];
		return tsync_push(&cpu->pairings,
				  (struct tsync_pairing){
					  at, tsync_clamp_ns(field[TSYNC_PAIRING_HOST_REAL]) });
	case TSYNC_EV_BEACON:
		return tsync_push(&cpu->beacons,
				  (struct tsync_beacon){ at, field[TSYNC_BEACON_SPAN],
							 field[TSYNC_BEACON_TOKEN], NULL });
	case TSYNC_EV_BEACON_SEEN:
		return add_sighting(cpu, at, field);
	default:
		return 0;
	}
}

static int read_sync_ring(struct tsync_cpu *cpu)
{
	struct tsync_sync_record at = { 0 };
	struct tsync_cursor cursor;
	struct tsync_event event;
	u64 after_sighting = 0;

	tsync_cursor_init(&cursor, &cpu->rings[TSYNC_RING_SYNC]);
	while (tsync_cursor_next(&cursor, &event)) {
		struct tsync_sighting *sighting = tsync_last(&cpu->sightings);

		if (event.type < TSYNC_FIRST_SIZED || event.field[TSYNC_SYNC_INDEX] < at.index)
			continue;
		at = (struct tsync_sync_record){ event.field[TSYNC_SYNC_INDEX], event.counter,
						 __le16_to_cpu(cursor.header.epoch) };
		/* Only a sync and a new block can come between; more is a loss. */
		if (event.type == TSYNC_EV_BEACON_DONE && sighting && !sighting->has_done &&
		    cursor.index - after_sighting <= 5) {
			sighting->done = event.counter;
			sighting->has_done = true;
		}
		if (event.type == TSYNC_EV_BEACON_SEEN)
			after_sighting = cursor.index;
		if (add_fact(cpu, at, &event))
			return -1;
	}
	return 0;
}

static void count_context(struct tsync_ring_data *ring)
{
	struct tsync_ring_data context = { .chunks = { ring->chunks.at, ring->context_chunks } };
	struct tsync_cursor cursor;
	struct tsync_event event;

	tsync_cursor_init(&cursor, &context);
	while (tsync_cursor_next(&cursor, &event))
		;
	ring->first_shown = cursor.index;
}

/* A CPU whose first record ever is its coming online hid nothing before that. */
static bool starts_offline(const struct tsync_cpu *cpu)
{
	struct tsync_cursor cursor;
	struct tsync_event event;

	tsync_cursor_init(&cursor, &cpu->rings[TSYNC_RING_MAIN]);
	while (tsync_cursor_next(&cursor, &event) && !cursor.header.records) {
		if (event.type != TSYNC_EV_TASK)
			return event.type == TSYNC_EV_STATE &&
			       event.field[TSYNC_STATE_CAUSE] == TSYNC_CPU_ONLINE;
	}
	return false;
}

static int compare_cpus(const void *a, const void *b)
{
	return tsync_compare((*(struct tsync_cpu *const *)a)->id,
			     (*(struct tsync_cpu *const *)b)->id);
}

int tsync_read_facts(struct tsync_machine *machine)
{
	size_t samples = 0;

	tsync_for_each_ptr(cpu, &machine->cpus) {
		if (read_sync_ring(cpu))
			return -1;
		samples += cpu->samples.n;
		cpu->starts_offline = starts_offline(cpu);
		for (unsigned int kind = 0; kind < TSYNC_NR_RINGS; kind++)
			count_context(&cpu->rings[kind]);
	}
	if (!samples || !machine->counter_hz)
		return tsync_fail(
			"%s: has no clock sample: recording was off, or the file is cut too short",
			machine->file->path);
	qsort(machine->cpus.at, machine->cpus.n, sizeof(struct tsync_cpu *), compare_cpus);
	return 0;
}

/* Returns whether the rings differ at a record that both hold; sets @shared if they hold any. */
static bool hide_shared_records(const struct tsync_ring_data *first, struct tsync_ring_data *second,
				bool *shared)
{
	struct tsync_event event, other;
	struct tsync_cursor a, b;

	tsync_cursor_init(&a, first);
	tsync_cursor_init(&b, second);
	while (tsync_cursor_next(&b, &event)) {
		while (a.index < b.index) {
			if (!tsync_cursor_next(&a, &other))
				return false;
		}
		if (a.index != b.index)
			continue;
		if (a.counter != b.counter)
			return true;
		*shared = true;
		second->first_shown = MAX(second->first_shown, b.index);
	}
	return false;
}

/*
 * Two machines with one session are clones, or lives, of one snapshot: @second shows
 * only what is its own. Returns true if they never part, and so are one and the same.
 */
bool tsync_hide_shared(const struct tsync_machine *first, struct tsync_machine *second)
{
	bool shared = false, parted = false;

	tsync_for_each_ptr(cpu, &second->cpus) {
		const struct tsync_cpu *twin = tsync_map_get(&first->cpu_map, cpu->id);

		for (unsigned int kind = 0; twin && kind < TSYNC_NR_RINGS; kind++)
			parted |= hide_shared_records(&twin->rings[kind], &cpu->rings[kind],
						      &shared);
	}
	return shared && !parted;
}
