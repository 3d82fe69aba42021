// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "../../../user/lib/clocks/open.h"
#include "random.h"
#include "world.h"

#define START_NS (1000 * NSEC_PER_SEC)
#define SYNC_NS (250 * NSEC_PER_MSEC)
#define MARK_CYCLES WORLD_CYCLES(20 * NSEC_PER_USEC)
#define SVM_EXIT_HLT 0x78

s64 world_ns(const struct world *world)
{
	return START_NS + (s64)((unsigned __int128)world->cycles * NSEC_PER_SEC / WORLD_HZ);
}

static u64 host_counter(const struct world *world, unsigned int cpu)
{
	return world->first_counter + world->cycles + (cpu ? world->skew : 0);
}

/* As KVM does on such a host, the offset makes up for the CPU's skew. */
static struct synth_vcpu on_cpu(const struct world *world, unsigned int id, unsigned int cpu)
{
	struct synth_vcpu vcpu = world->vcpus[id];

	vcpu.mapping.offset += world->misstated - (cpu ? world->skew : 0);
	return vcpu;
}

static u64 guest_counter(const struct world *world, unsigned int id)
{
	const struct tsync_mapping *mapping = &world->vcpus[id].mapping;

	return (u64)((unsigned __int128)host_counter(world, 0) * mapping->ratio >>
		     mapping->fraction_bits) +
	       mapping->offset;
}

void world_start(struct world *world)
{
	world->host_path = world->host_path ?: "host.tsync";
	world->guest_path = world->guest_path ?: "guest.tsync";
	world->nr_vcpus = world->nr_vcpus ?: 1;
	world->fraction_bits = world->fraction_bits ?: 32;
	world->scale = world->scale ?: 1;
	world->first_counter = world->first_counter ?: 1ULL << 40;
	world->host = synth_open(world->host_path, "host", WORLD_HOST_CPUS, WORLD_HZ, false,
				 2 * world->seed);
	world->guest = synth_open(world->guest_path, "guest", world->nr_vcpus,
				  WORLD_HZ * world->scale, true, 2 * world->seed + 1);
	for (unsigned int cpu = 0; cpu < WORLD_HOST_CPUS; cpu++)
		synth_start(world->host, cpu, host_counter(world, cpu), world_ns(world));
	for (unsigned int id = 0; id < world->nr_vcpus; id++) {
		struct synth_vcpu *vcpu = &world->vcpus[id];

		*vcpu = (struct synth_vcpu){
			101 + id,
			100,
			2 * id,
			world->fraction_bits == 48 ? TSYNC_ISA_VMX : TSYNC_ISA_SVM,
			{ 0, world->scale * (double)(1ULL << world->fraction_bits),
			  world->fraction_bits }
		};
		vcpu->mapping.offset = (1ULL << 38) + id * 1000 - guest_counter(world, id);
	}
}

static void sync_vcpu(struct world *world, unsigned int id, unsigned int cpu)
{
	struct synth_vcpu vcpu = on_cpu(world, id, cpu);
	u64 token = random_next(&world->seed) >> (64 - TSYNC_TOKEN_BITS);
	u64 start = guest_counter(world, id), exit;

	if (!world->synced_ns[id])
		synth_start(world->guest, id, start, world_ns(world));
	else
		synth_clock(world->guest, id, start, world_ns(world));
	world->synced_ns[id] = world_ns(world);
	if (world->silent_vcpus >> id & 1)
		return;

	world->cycles += random_between(&world->seed, 300, 1000);
	exit = host_counter(world, cpu);
	world->cycles += 2000;
	synth_sighting(world->host, cpu, exit, host_counter(world, cpu), &vcpu, token);
	world->cycles += random_between(&world->seed, 300, 1000);
	synth_emit(world->guest, id, start, TSYNC_EV_BEACON, 0, token, 0,
		   guest_counter(world, id) - start);
}

void world_run(struct world *world, unsigned int id, unsigned int marks, s64 rest_ns)
{
	unsigned int cpu = random_next(&world->seed) % WORLD_HOST_CPUS;
	struct synth_vcpu vcpu = on_cpu(world, id, cpu);
	char text[24];

	if (random_next(&world->seed) % 16 == 0)
		synth_clock(world->host, cpu, host_counter(world, cpu), world_ns(world));
	synth_emit(world->host, cpu, host_counter(world, cpu), TSYNC_EV_SWITCH, vcpu.pid);
	synth_entry(world->host, cpu, host_counter(world, cpu), &vcpu);
	world->cycles += 500;
	if (marks && (world_ns(world) - world->synced_ns[id] >= SYNC_NS ||
		      guest_counter(world, id) < world->guest->cpus[id].rings->last))
		sync_vcpu(world, id, cpu);
	for (; marks; marks--, world->marks++) {
		world->cycles += MARK_CYCLES + random_next(&world->seed) % 7;
		snprintf(text, sizeof(text), "%lld", world_ns(world));
		synth_emit_text(world->guest, id, guest_counter(world, id), TSYNC_EV_MARK, text, 7);
	}
	world->cycles += 500;
	synth_exit(world->host, cpu, host_counter(world, cpu), &vcpu, SVM_EXIT_HLT);
	synth_emit(world->host, cpu, host_counter(world, cpu),
		   TSYNC_EV_SWITCH + TSYNC_TASK_SLEEPING, 0);
	world->cycles += WORLD_CYCLES(rest_ns);
}

void world_live(struct world *world, s64 ns)
{
	for (s64 end_ns = world_ns(world) + ns; world_ns(world) < end_ns;) {
		for (unsigned int id = 0; id < world->nr_vcpus; id++) {
			unsigned int marks = random_between(&world->seed, 1, 4);

			world_run(world, id, marks, random_between(&world->seed, 1000, 2000000));
		}
	}
}

void world_end(struct world *world)
{
	for (unsigned int cpu = 0; cpu < WORLD_HOST_CPUS; cpu++)
		synth_clock(world->host, cpu, host_counter(world, cpu), world_ns(world));
	synth_close(world->host, world_ns(world));
	synth_close(world->guest, world_ns(world));
}

static void judge_mark(struct outcome *outcome, const struct tsync_event *event)
{
	char text[24];
	s64 miss_ns;

	snprintf(text, sizeof(text), "%.*s", event->text_size, event->text);
	miss_ns = llabs(event->ns - atoll(text));
	outcome->marks++;
	/* The host's own line may round the other way. */
	outcome->beyond_bound += miss_ns > event->span->error_ns + 1;
	if (event->span->ambiguous)
		return;
	outcome->worst_ns = MAX(outcome->worst_ns, miss_ns);
	outcome->bound_ns = MAX(outcome->bound_ns, event->span->error_ns);
}

struct outcome world_judge(unsigned int methods, const char *first, const char *second)
{
	const char *const paths[] = { first, second };
	struct tsync_trace *trace = tsync_trace_open(paths, second ? 2 : 1,
						     methods ?: TSYNC_DEFAULT_METHODS);
	struct outcome outcome = { .opened = trace };
	const struct tsync_event *event;
	struct tsync_timeline *timeline;

	if (!trace)
		return outcome;
	timeline = tsync_timeline_open(trace, TSYNC_WALK_ALL);
	while ((event = tsync_timeline_next(timeline))) {
		if (event->type == TSYNC_EV_MARK)
			judge_mark(&outcome, event);
	}
	outcome.trusted = !tsync_timeline_verdict(timeline);
	tsync_for_each_ptr(machine, &trace->machines) {
		tsync_for_each_ptr(cpu, &machine->cpus) {
			outcome.ambiguous += cpu->tally.ambiguous;
			outcome.lost += cpu->tally.lost;
			outcome.left_out += cpu->tally.left_out;
			outcome.unplaced_cpus += !cpu->tally.shown;
			outcome.steps += cpu->steps.n;
			outcome.step_ns = cpu->steps.n ? tsync_last(&cpu->steps)->size_ns :
							 outcome.step_ns;
		}
	}
	tsync_timeline_close(timeline);
	tsync_trace_close(trace);
	return outcome;
}
