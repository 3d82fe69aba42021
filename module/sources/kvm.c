// SPDX-License-Identifier: GPL-2.0
/*
 * The kvm group: each vCPU's runs, the mapping from our counter to its own, and
 * the beacons of its guest. Guests drive all of this, so nothing here allocates,
 * loops without a bound, or indexes by a value that a guest chose.
 */
#include <linux/jiffies.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/utsname.h>
#include <generated/utsrelease.h>
#include <generated/utsversion.h>

#include "../arch/host.h"
#include "../probe.h"
#include "../sync.h"
#include "kvm.h"

#define BEACON_SENDERS 32
#define BEACON_INTERVAL (HZ / 20)
#define BEACON_BURST 16

/* A thread that sent beacons on this CPU, and when it will have paid for them. */
struct sender {
	pid_t pid;
	unsigned long paid_at;
};

struct kvm_cpu {
	/* The vCPU last stated, and in which block. Its pointers are only compared. */
	const struct kvm_vcpu *vcpu;
	const void *control;
	struct tsync_mapping mapping;
	pid_t pid;
	u32 seq;

	u64 exited_at; /* when @pid last left its guest */
	pid_t beacon_pid; /* whose next entry ends a beacon */
	struct sender senders[BEACON_SENDERS];
};

static DEFINE_PER_CPU(struct kvm_cpu, kvm_cpus);
static siphash_key_t vm_key;
static bool readable __read_mostly;

/*
 * We import no symbol from KVM, so modversions does not vouch for the layout of
 * its structures. Only the very build of the kernel whose headers we saw does.
 */
void tsync_kvm_init(void)
{
	/* As data and not folded into the code, so that a test can change it in the file. */
	static char version[] __ro_after_init = UTS_VERSION;

	get_random_bytes(&vm_key, sizeof(vm_key));
	readable = !strcmp(init_uts_ns.name.release, UTS_RELEASE) &&
		   !strcmp(init_uts_ns.name.version, version);
	if (!readable)
		pr_notice(
			"built for another kernel (%s %s): guests get the bracket method, not exact\n",
			UTS_RELEASE, version);
}

/* vcpu_load() links the vCPU to its thread. Returns NULL if it must not be read. */
static __always_inline struct kvm_vcpu *current_vcpu(void)
{
	struct hlist_node *link = current->preempt_notifiers.first;

	if (unlikely(!readable || !link || link->next))
		return NULL;
	return container_of(link, struct kvm_vcpu, preempt_notifier.link);
}

/* Fills in PID, TGID, VM and ID. The VM is a keyed hash, so no kernel address gets out. */
static void identify(const struct kvm_vcpu *vcpu, u64 *fields)
{
	fields[TSYNC_VCPU_PID] = current->pid;
	fields[TSYNC_VCPU_TGID] = current->tgid;
	fields[TSYNC_VCPU_VM] = vcpu ? (u32)siphash_1u64((unsigned long)vcpu->kvm, &vm_key) : 0;
	fields[TSYNC_VCPU_ID] = vcpu ? vcpu->vcpu_id : current->pid;
}

static __always_inline bool is_stated(const struct kvm_cpu *state, struct tsync_cpu *cpu,
				      struct kvm_vcpu *vcpu, bool with_mapping)
{
	struct tsync_mapping mapping;

	if (state->vcpu != vcpu || state->pid != current->pid ||
	    state->seq != tsync_main(cpu)->head)
		return false;
	if (!vcpu || !with_mapping)
		return true;
	mapping = tsync_arch_mapping(vcpu);
	return mapping.offset == state->mapping.offset && mapping.ratio == state->mapping.ratio;
}

static void state_vcpu(struct kvm_cpu *state, struct tsync_cpu *cpu, struct kvm_vcpu *vcpu)
{
	u64 fields[TSYNC_VCPU_FIELDS] = {};

	if (state->pid != current->pid)
		state->exited_at = 0;
	state->vcpu = vcpu;
	state->pid = current->pid;
	state->seq = tsync_main(cpu)->head;
	state->control = NULL;
	identify(vcpu, fields);
	/* A loaded vCPU knows its CPU: a last check that this is one, laid out as we think. */
	if (vcpu && vcpu->cpu == smp_processor_id()) {
		state->mapping = tsync_arch_mapping(vcpu);
		fields[TSYNC_VCPU_OFFSET] = tsync_zigzag(state->mapping.offset);
		fields[TSYNC_VCPU_RATIO] = state->mapping.ratio;
		state->control = tsync_arch_describe_vcpu(vcpu, fields);
	}
	tsync_write(cpu, TSYNC_EV_VCPU, fields, ARRAY_SIZE(fields), NULL, 0);
}

static noinline bool begin_vcpu(struct kvm_cpu *state, struct tsync_cpu *cpu, struct kvm_vcpu *vcpu)
{
	if (!tsync_begin(cpu, TSYNC_RECORD_ROOM(TSYNC_VCPU_FIELDS, 0) + TSYNC_RECORD_ROOM(1, 0) +
				      TSYNC_NAME_ROOM))
		return false;
	tsync_state_task(cpu, current);
	if (!is_stated(state, cpu, vcpu, true))
		state_vcpu(state, cpu, vcpu);
	return true;
}

static noinline void entry_slow(struct kvm_cpu *state, struct tsync_cpu *cpu, struct kvm_vcpu *vcpu)
{
	u64 fields[TSYNC_SYNC_INDEX + 1];

	if (begin_vcpu(state, cpu, vcpu)) {
		tsync_write(cpu, TSYNC_EV_KVM_ENTRY, NULL, 0, NULL, 0);
		/* Last, since the nearer to the guest, the tighter the bracket. */
		if (state->beacon_pid == current->pid)
			tsync_sync_write(cpu, tsync_counter_ordered(), TSYNC_EV_BEACON_DONE, fields,
					 ARRAY_SIZE(fields));
	}
	state->beacon_pid = 0;
}

static void on_entry(void *data, TSYNC_KVM_ENTRY_ARGS)
{
	struct kvm_cpu *state = this_cpu_ptr(&kvm_cpus);
	struct tsync_cpu *cpu = tsync_this_cpu(data);
	struct kvm_vcpu *vcpu = current_vcpu();

	if (unlikely(state->beacon_pid || !is_stated(state, cpu, vcpu, true) ||
		     !tsync_try(cpu, TSYNC_EV_KVM_ENTRY, false, 0)))
		entry_slow(state, cpu, vcpu);
}

/* Some kernels fire this late, with interrupts on and perhaps on another CPU. */
static void on_exit(void *data, TSYNC_KVM_EXIT_ARGS)
{
	struct kvm_vcpu *vcpu = current_vcpu();
	struct kvm_cpu *state;
	struct tsync_cpu *cpu;
	unsigned long flags;
	u64 reason;

	local_irq_save(flags);
	state = this_cpu_ptr(&kvm_cpus);
	cpu = tsync_this_cpu(data);
	if (unlikely(!is_stated(state, cpu, vcpu, false) ||
		     !tsync_try(cpu, TSYNC_EV_KVM_EXIT, true,
				TSYNC_KVM_EXIT_REASON(vcpu, state->control))) &&
	    begin_vcpu(state, cpu, vcpu)) {
		reason = TSYNC_KVM_EXIT_REASON(vcpu, state->control);
		tsync_write(cpu, TSYNC_EV_KVM_EXIT, &reason, 1, NULL, 0);
	}
	state->exited_at = tsync_main(cpu)->last;
	local_irq_restore(flags);
}

/* Each thread has its own allowance. A newcomer displaces the sender that owes least. */
static bool may_send(struct kvm_cpu *state)
{
	struct sender *sender, *chosen = state->senders;
	unsigned long now = jiffies;

	for (sender = state->senders; sender < state->senders + BEACON_SENDERS; sender++) {
		if (sender->paid_at - now > BEACON_BURST * BEACON_INTERVAL)
			sender->paid_at = now;
		if (sender->pid == current->pid) {
			chosen = sender;
			break;
		}
		if (time_before(sender->paid_at, chosen->paid_at))
			chosen = sender;
	}
	if (chosen->pid != current->pid) {
		chosen->pid = current->pid;
		chosen->paid_at = now;
	}
	if (chosen->paid_at - now > (BEACON_BURST - 1) * BEACON_INTERVAL)
		return false;
	chosen->paid_at += BEACON_INTERVAL;
	return true;
}

static void write_beacon(struct kvm_cpu *state, struct tsync_cpu *cpu, u64 token, u32 beacon_flags)
{
	u64 fields[TSYNC_BEACON_FIELDS] = { 0, token, beacon_flags };
	u64 now = tsync_counter_ordered();

	if (state->pid == current->pid && state->exited_at && state->exited_at <= now)
		fields[TSYNC_BEACON_SPAN] = now - state->exited_at;
	identify(current_vcpu(), &fields[TSYNC_BEACON_PID]);
	tsync_sync_write(cpu, now, TSYNC_EV_BEACON_SEEN, fields, ARRAY_SIZE(fields));
	state->beacon_pid = current->pid;
}

/* Any guest process can send one, so a token is a label and never authority. */
static void on_beacon(void *data, TSYNC_KVM_BEACON_ARGS)
{
	struct tsync_cpu *cpu;
	unsigned long flags;
	u32 beacon_flags;
	u64 token;

	if (!TSYNC_KVM_BEACON(current_vcpu(), &token, &beacon_flags))
		return;
	local_irq_save(flags);
	cpu = tsync_this_cpu(data);
	if (!may_send(this_cpu_ptr(&kvm_cpus)))
		cpu->drops[TSYNC_DROP_BEACON]++;
	else if (cpu->on)
		write_beacon(this_cpu_ptr(&kvm_cpus), cpu, token, beacon_flags);
	local_irq_restore(flags);
}

static void on_wakeup(void *data, u64 halted_ns, bool slept, bool valid)
{
	u64 fields[] = { current->pid, halted_ns, slept };

	tsync_emit_fields(TSYNC_EV_KVM_WAKEUP, fields, ARRAY_SIZE(fields));
}

static void on_userspace_exit(void *data, u32 reason, int err)
{
	u64 fields[] = { current->pid, reason, err < 0 ? -err : 0 };

	tsync_emit_fields(TSYNC_EV_KVM_USER, fields, ARRAY_SIZE(fields));
}

struct tsync_probe tsync_kvm_probes[] = {
	TSYNC_PRIVATE_PROBE(kvm_entry, on_entry, TSYNC_GROUP_KVM),
	TSYNC_PRIVATE_PROBE(kvm_exit, on_exit, TSYNC_GROUP_KVM),
	TSYNC_PRIVATE_PROBE(kvm_vcpu_wakeup, on_wakeup, TSYNC_GROUP_KVM),
	TSYNC_PRIVATE_PROBE(kvm_userspace_exit, on_userspace_exit, TSYNC_GROUP_KVM),
	{ .name = TSYNC_KVM_BEACON_TRACEPOINT, .function = on_beacon, .group = TSYNC_GROUP_KVM },
	{}
};
