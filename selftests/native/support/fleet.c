// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <stdlib.h>

#include "fleet.h"
#include "random.h"

#define CYCLES(ns) (2 * (u64)(ns))
#define FIRST_NS (100 * NSEC_PER_SEC)
#define SLICE_NS NSEC_PER_MSEC
#define SWEEP_NS (100 * NSEC_PER_MSEC)
#define SYNC_NS (250 * NSEC_PER_MSEC)
#define FIRST_THREAD 1000000
#define HOG 99

enum {
	SVM_INTR = 0x60,
	SVM_CPUID = 0x72,
	SVM_HLT = 0x78,
	SVM_IO = 0x7b,
	SVM_MSR = 0x7c,
	SVM_NPF = 0x400
};

struct vcpu {
	struct synth_vcpu id;
	struct synth *guest;
	struct fleet_truth *truth;
	s64 *share; /* of @truth, that time now goes to; NULL before the first entry */
	unsigned int task; /* in the guest */
	bool in_interrupt, halted;
	s64 halted_since_ns, exit_ns_at_halt, synced_ns;
	s64 due_ns; /* when halted */
};

/* Host CPUs do not meet, so each has its own time. */
struct core {
	struct fleet *fleet;
	struct synth *host;
	unsigned int id, task;
	s64 ns, synced_ns;
	struct vcpu *vcpus[2], *running;
};

static u64 pick(struct core *core, u64 low, u64 high)
{
	return random_between(&core->fleet->seed, low, high);
}

static void pass(struct core *core, s64 ns)
{
	core->ns += ns;
	for (int i = 0; i < 2; i++) {
		struct vcpu *vcpu = core->vcpus[i];

		if (!vcpu || !vcpu->share)
			continue;
		*vcpu->share += ns;
		if (vcpu->share == &vcpu->truth->guest_ns && !vcpu->in_interrupt)
			vcpu->truth->tasks_ns[vcpu->task] += ns;
	}
}

/* A moment passes. Gives the counter of @vcpu's guest, or with NULL that of the host. */
static u64 moment(struct core *core, const struct vcpu *vcpu)
{
	pass(core, (s64)pick(core, 200, 3000));
	return CYCLES(core->ns) + (vcpu ? vcpu->id.mapping.offset : 0);
}

/* On the host, or in the guest of @vcpu. */
#define EMIT(core, vcpu, type, ...)                                                            \
	synth_emit((vcpu) ? (vcpu)->guest : (core)->host, (vcpu) ? (vcpu)->id.id : (core)->id, \
		   moment(core, vcpu), type, ##__VA_ARGS__)

static struct vcpu *const on_host;

static u32 pid_of(const struct core *core, const struct vcpu *vcpu, unsigned int task)
{
	return fleet_pid(vcpu ? vcpu->id.id : core->id, task);
}

/* A clock sample and every task's name, as the module restates them. */
static void restate(struct core *core, struct vcpu *vcpu)
{
	struct synth *synth = vcpu ? vcpu->guest : core->host;
	unsigned int cpu = vcpu ? vcpu->id.id : core->id;
	u64 counter = moment(core, vcpu);
	char name[TSYNC_COMM_SIZE];

	synth_clock(synth, cpu, counter, core->ns);
	for (unsigned int task = 1; task < FLEET_TASKS; task++) {
		snprintf(name, sizeof(name), "task%u", task);
		synth_task(synth, cpu, counter, pid_of(core, vcpu, task), name);
	}
	*(vcpu ? &vcpu->synced_ns : &core->synced_ns) = core->ns;
}

/* An interrupt, whose timer wakes @pid unless that is 0. */
static void tick(struct core *core, struct vcpu *vcpu, u32 pid, struct vcpu *woken)
{
	EMIT(core, vcpu, TSYNC_EV_VECTOR_ENTRY, TSYNC_VECTOR_LOCAL_TIMER);
	if (vcpu)
		vcpu->in_interrupt = true;
	EMIT(core, vcpu, TSYNC_EV_TIMER_ENTRY, tsync_zigzag((s64)pick(core, 0, 20000) - 5000));
	if (pid)
		EMIT(core, vcpu, TSYNC_EV_WAKING, pid);
	if (woken)
		woken->share = &woken->truth->preempted_ns;
	EMIT(core, vcpu, TSYNC_EV_TIMER_EXIT);
	EMIT(core, vcpu, TSYNC_EV_VECTOR_EXIT, TSYNC_VECTOR_LOCAL_TIMER);
	if (vcpu)
		vcpu->in_interrupt = false;
}

static void device(struct core *core, struct vcpu *vcpu)
{
	static const u8 types[] = { TSYNC_EV_IRQ_ENTRY, TSYNC_EV_SOFTIRQ_ENTRY };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		EMIT(core, vcpu, types[i], 3);
		if (vcpu)
			vcpu->in_interrupt = true;
		EMIT(core, vcpu, types[i] + 1, 3);
		if (vcpu)
			vcpu->in_interrupt = false;
	}
}

/* One step of a machine's own work: an interrupt, or another task. */
static void work(struct core *core, struct vcpu *vcpu)
{
	unsigned int *task = vcpu ? &vcpu->task : &core->task;
	unsigned int next = 1 + (*task + pick(core, 0, FLEET_TASKS - 3)) % (FLEET_TASKS - 1);
	u64 choice = pick(core, 0, 9);

	if (choice < 2) {
		device(core, vcpu);
		return;
	}
	if (choice < 5)
		tick(core, vcpu, pid_of(core, vcpu, next), NULL);
	else
		EMIT(core, vcpu, TSYNC_EV_WAKING, pid_of(core, vcpu, next));
	EMIT(core, vcpu, TSYNC_EV_SWITCH + TSYNC_TASK_SLEEPING, pid_of(core, vcpu, next));
	*task = next;
}

static void enter(struct core *core, struct vcpu *vcpu)
{
	synth_entry(core->host, core->id, moment(core, on_host), &vcpu->id);
	vcpu->share = &vcpu->truth->guest_ns;
	core->running = vcpu;
}

static void leave(struct core *core, struct vcpu *vcpu, u32 reason)
{
	synth_exit(core->host, core->id, moment(core, on_host), &vcpu->id, reason);
	vcpu->share = &vcpu->truth->exit_ns;
	vcpu->truth->exits++;
}

static void send_beacon(struct core *core, struct vcpu *vcpu)
{
	synth_beacon(core->host, core->id, vcpu->guest, vcpu->id.id, &vcpu->id,
		     moment(core, on_host), CYCLES(500), random_next(&core->fleet->seed) >> 16);
	pass(core, 500);
	vcpu->share = &vcpu->truth->exit_ns;
	vcpu->truth->exits++;
	pass(core, 1000);
	vcpu->share = &vcpu->truth->guest_ns;
	pass(core, 500);
}

/* Switches from whatever has the CPU, which is left in @state, to @vcpu, and enters it. */
static void resume(struct core *core, struct vcpu *vcpu, enum tsync_task_state state, s64 *left_to)
{
	EMIT(core, on_host, TSYNC_EV_SWITCH + state, vcpu->id.pid);
	if (left_to)
		core->running->share = left_to;
	if (vcpu->share)
		vcpu->share = &vcpu->truth->exit_ns;
	if (vcpu->halted) {
		u64 counter = moment(core, on_host);

		synth_emit(core->host, core->id, counter, TSYNC_EV_KVM_WAKEUP, vcpu->id.pid,
			   core->ns - vcpu->halted_since_ns, 1);
		/* Only now does a recording show that the thread was polling. */
		vcpu->truth->halted_ns += vcpu->truth->exit_ns - vcpu->exit_ns_at_halt;
		vcpu->truth->exit_ns = vcpu->exit_ns_at_halt;
	}
	vcpu->halted = false;
	enter(core, vcpu);
}

static bool is_runnable(const struct vcpu *vcpu)
{
	return vcpu && vcpu->share != &vcpu->truth->halted_ns;
}

static struct vcpu *sibling_of(const struct core *core, const struct vcpu *vcpu)
{
	return core->vcpus[core->vcpus[0] == vcpu];
}

/* A halted vCPU whose time has come, or NULL. */
static struct vcpu *due(const struct core *core)
{
	for (int i = 0; i < 2; i++) {
		if (core->vcpus[i] && !is_runnable(core->vcpus[i]) &&
		    core->vcpus[i]->due_ns <= core->ns)
			return core->vcpus[i];
	}
	return NULL;
}

static void halt(struct core *core, struct vcpu *vcpu)
{
	if (vcpu->task)
		EMIT(core, vcpu, TSYNC_EV_SWITCH + TSYNC_TASK_SLEEPING, 0);
	vcpu->task = 0;
	leave(core, vcpu, SVM_HLT);
	pass(core, 300);
	vcpu->exit_ns_at_halt = vcpu->truth->exit_ns;
	vcpu->halted = true;
	vcpu->halted_since_ns = core->ns;
	vcpu->due_ns = core->ns + (s64)pick(core, 20000, 2000000);
	if (is_runnable(sibling_of(core, vcpu))) {
		resume(core, sibling_of(core, vcpu), TSYNC_TASK_SLEEPING, &vcpu->truth->halted_ns);
	} else {
		EMIT(core, on_host, TSYNC_EV_SWITCH + TSYNC_TASK_SLEEPING, 0);
		vcpu->share = &vcpu->truth->halted_ns;
		core->running = NULL;
		core->task = 0;
	}
}

static void preempt(struct core *core, struct vcpu *vcpu, u32 pid, s64 ns)
{
	leave(core, vcpu, SVM_INTR);
	tick(core, on_host, pid, NULL);
	EMIT(core, on_host, TSYNC_EV_SWITCH + TSYNC_TASK_PREEMPTED, pid);
	vcpu->share = &vcpu->truth->preempted_ns;
	for (; ns > 4 * NSEC_PER_MSEC; ns -= 4 * NSEC_PER_MSEC) {
		pass(core, 4 * NSEC_PER_MSEC);
		tick(core, on_host, 0, NULL);
	}
	pass(core, ns);
	resume(core, vcpu, TSYNC_TASK_SLEEPING, NULL);
}

static void handle_exit(struct core *core, struct vcpu *vcpu)
{
	static const u32 reasons[] = { SVM_MSR, SVM_MSR,   SVM_MSR, SVM_NPF,
				       SVM_NPF, SVM_CPUID, SVM_IO,  SVM_INTR };
	u32 reason = reasons[pick(core, 0, ARRAY_SIZE(reasons) - 1)];

	leave(core, vcpu, reason);
	if (reason == SVM_INTR)
		device(core, on_host);
	if (reason == SVM_IO) {
		EMIT(core, on_host, TSYNC_EV_KVM_USER, vcpu->id.pid, 2, 0);
		vcpu->share = &vcpu->truth->vmm_ns;
		pass(core, (s64)pick(core, 1000, 30000));
	}
	enter(core, vcpu);
}

static void run_guest(struct core *core, struct vcpu *vcpu)
{
	struct vcpu *sibling = sibling_of(core, vcpu);
	u64 choice = pick(core, 0, 99);

	if (!vcpu->synced_ns)
		synth_start(vcpu->guest, vcpu->id.id, CYCLES(core->ns) + vcpu->id.mapping.offset,
			    core->ns);
	if (core->ns - vcpu->synced_ns > SYNC_NS) {
		restate(core, vcpu);
		for (int i = 0; i < 3; i++)
			send_beacon(core, vcpu);
	} else if (choice < 45 || !vcpu->task) {
		work(core, vcpu);
	} else if (choice < 88) {
		handle_exit(core, vcpu);
	} else if (choice < 92) {
		halt(core, vcpu);
	} else if (choice < 95 || !(is_runnable(sibling) || due(core))) {
		preempt(core, vcpu, pid_of(core, on_host, pick(core, 1, FLEET_TASKS - 1)),
			(s64)pick(core, 5000, 100000));
	} else {
		leave(core, vcpu, SVM_INTR);
		tick(core, on_host, due(core) ? sibling->id.pid : 0, due(core));
		resume(core, sibling, TSYNC_TASK_PREEMPTED, &vcpu->truth->preempted_ns);
	}
}

static void step(struct core *core)
{
	struct vcpu *woken;

	pass(core, (s64)pick(core, 1000, 100000));
	woken = due(core);
	if (core->running) {
		run_guest(core, core->running);
	} else if (woken) {
		tick(core, on_host, woken->id.pid, woken);
		resume(core, woken, core->task ? TSYNC_TASK_SLEEPING : TSYNC_TASK_RUNNING, NULL);
	} else {
		work(core, on_host);
	}
	if (core->ns - core->synced_ns < SYNC_NS || (core->running && !core->running->synced_ns))
		return;
	if (core->running)
		leave(core, core->running, SVM_INTR);
	restate(core, on_host);
	if (core->running)
		enter(core, core->running);
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		err(1, "fleet");
	return memory;
}

static struct vcpu *make_vcpus(struct fleet *fleet, struct core *cores)
{
	unsigned int n = fleet->guests * fleet->vcpus_per_guest;
	struct vcpu *vcpus = allocate(n, sizeof(*vcpus));

	fleet->truths = allocate(n, sizeof(*fleet->truths));
	for (unsigned int i = 0; i < n; i++) {
		unsigned int guest = i / fleet->vcpus_per_guest, id = i % fleet->vcpus_per_guest;
		char path[32], *name;

		vcpus[i] = (struct vcpu){
			.id = { FIRST_THREAD + i,
				FIRST_THREAD + i - id,
				id,
				TSYNC_ISA_SVM,
				{ -CYCLES(NSEC_PER_MSEC * guest), 1ULL << 32, 32 } },
			.guest = id ? vcpus[i - 1].guest : NULL,
			.truth = &fleet->truths[i],
		};
		cores[i % ((n + 1) / 2)].vcpus[i >= (n + 1) / 2] = &vcpus[i];
		if (id)
			continue;
		name = allocate(sizeof(path), 1);
		snprintf(name, sizeof(path), "guest%u", guest);
		snprintf(path, sizeof(path), "guest%u.tsync", guest);
		vcpus[i].guest = synth_open(path, name, fleet->vcpus_per_guest,
					    CYCLES(NSEC_PER_SEC), true, 2 + guest);
	}
	return vcpus;
}

static void start_core(struct core *core)
{
	synth_start(core->host, core->id, CYCLES(core->ns), core->ns);
	restate(core, on_host);
	for (int i = 0; i < 2 && core->vcpus[i]; i++)
		synth_task(core->host, core->id, CYCLES(core->ns), core->vcpus[i]->id.pid, "vcpu");
	if (core->vcpus[0])
		resume(core, core->vcpus[0], TSYNC_TASK_RUNNING, NULL);
}

static u64 count_records(const struct synth *synth)
{
	u64 records = 0;

	for (unsigned int cpu = 0; cpu < synth->nr_cpus; cpu++)
		records += synth->cpus[cpu].header.epoch ?
				   tsync_ring_records(synth->cpus[cpu].rings) :
				   0;
	return records;
}

static bool may_stall(const struct core *core)
{
	return core->running && core->running == core->vcpus[0] && core->running->task;
}

/* Returns the time that every core has reached. */
static s64 live(struct fleet *fleet, struct core *cores, struct synth **machines)
{
	bool stalled = !fleet->guests;
	u64 wanted = fleet->events;
	s64 ns = FIRST_NS;

	do {
		ns += SLICE_NS;
		for (struct core *core = cores; core < cores + fleet->cpus; core++) {
			while (core->ns < ns)
				step(core);
		}
		fleet->events = 0;
		for (unsigned int i = 0; i <= fleet->guests; i++) {
			fleet->events += count_records(machines[i]);
			if (ns % SWEEP_NS == 0)
				synth_sweep(machines[i], ns);
		}
		if (!stalled && fleet->events > wanted / 10 && may_stall(cores)) {
			leave(cores, cores->running, SVM_INTR);
			synth_task(cores->host, 0, CYCLES(cores->ns), HOG, "hog");
			enter(cores, cores->running);
			preempt(cores, cores->running, HOG, FLEET_STALL_NS);
			stalled = true;
		}
	} while (fleet->events < wanted || !stalled || cores->ns > ns + SLICE_NS);
	return ns;
}

void fleet_generate(struct fleet *fleet)
{
	struct synth **machines = allocate(fleet->guests + 1, sizeof(struct synth *));
	struct core *cores = allocate(fleet->cpus, sizeof(*cores));
	struct vcpu *vcpus = make_vcpus(fleet, cores);
	s64 end_ns;

	machines[0] = synth_open("host.tsync", "host", fleet->cpus, CYCLES(NSEC_PER_SEC), false, 1);
	for (size_t i = 0; i < fleet->guests; i++)
		machines[1 + i] = vcpus[i * fleet->vcpus_per_guest].guest;
	for (unsigned int i = 0; i < fleet->cpus; i++) {
		cores[i].fleet = fleet;
		cores[i].host = machines[0];
		cores[i].id = i;
		cores[i].ns = FIRST_NS;
		start_core(&cores[i]);
	}
	end_ns = live(fleet, cores, machines) + 2 * SLICE_NS;
	for (unsigned int i = 0; i < fleet->cpus; i++)
		pass(&cores[i], end_ns - cores[i].ns);
	for (unsigned int i = 0; i <= fleet->guests; i++) {
		char *name = i ? (char *)machines[i]->name : NULL;

		synth_close(machines[i], end_ns);
		free(name);
	}
	free(machines);
	free(cores);
	free(vcpus);
}
