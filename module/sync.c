// SPDX-License-Identifier: GPL-2.0
/*
 * The sync ring: all that ties a CPU's counter to other clocks and machines. It
 * is apart from the main ring so that a storm of events cannot push it out.
 */
#include <linux/random.h>
#include <linux/sched/clock.h>
#include <linux/siphash.h>
#include <linux/ktime.h>
#include <linux/utsname.h>

#include "sync.h"

/* A sample is as good as it is narrow, and a first try runs with cold caches. */
#define CLOCK_TRIES 3

static siphash_key_t token_key;
static bool kvm_guest;

static void write_identity(struct tsync_cpu *cpu, u64 now)
{
	/* Not utsname(): whichever task is current may be in a container. */
	const struct new_utsname *uts = &init_uts_ns.name;
	u64 fields[] = { tsync_ring_records(tsync_main(cpu)), tsync_counter_hz(), num_online_cpus(),
			 kvm_guest, (unsigned long)schedule };
	char text[3 * sizeof(uts->nodename) + 1];

	tsync_ring_write(&cpu->rings[TSYNC_RING_SYNC], now, TSYNC_EV_MACHINE, fields,
			 ARRAY_SIZE(fields), text,
			 scnprintf(text, sizeof(text), "%.64s\n%.64s\n%.64s\n", uts->nodename,
				   uts->release, uts->machine));
}

/* Fills in TSYNC_SYNC_INDEX. Each block starts with the machine's identity. */
static void write_text(struct tsync_cpu *cpu, u64 now, u8 type, u64 *fields, unsigned int nr_fields,
		       const char *text)
{
	struct tsync_ring *ring = &cpu->rings[TSYNC_RING_SYNC];

	if (!tsync_ring_fits(ring, now, TSYNC_RECORD_ROOM(nr_fields, strlen(text))) ||
	    ring->open->epoch != cpu->header.epoch) {
		tsync_open_block(cpu, TSYNC_RING_SYNC, now);
		write_identity(cpu, now);
	}
	fields[TSYNC_SYNC_INDEX] = tsync_ring_records(tsync_main(cpu));
	tsync_ring_write(ring, now, type, fields, nr_fields, text, strlen(text));
}

void tsync_sync_write(struct tsync_cpu *cpu, u64 now, u8 type, u64 *fields, unsigned int nr_fields)
{
	write_text(cpu, now, type, fields, nr_fields, "");
}

/* A module's symbols must not name what ran at its addresses before it came. */
void tsync_sync_module(const char *name)
{
	u64 fields[TSYNC_SYNC_INDEX + 1];
	struct tsync_cpu *cpu;

	local_irq_disable();
	cpu = this_cpu_ptr(tsync_cpus);
	if (tsync_begin(cpu, 0))
		write_text(cpu, cpu->now, TSYNC_EV_MODULE, fields, ARRAY_SIZE(fields), name);
	local_irq_enable();
}

/* Only the "fast" clocks may be read under scheduler locks. */
static u64 read_clocks(u64 *fields)
{
	u64 start = tsync_counter_ordered();

	fields[TSYNC_CLOCK_MONO] = ktime_get_mono_fast_ns();
	fields[TSYNC_CLOCK_BOOT] = ktime_get_boot_fast_ns();
	fields[TSYNC_CLOCK_RAW] = ktime_get_raw_fast_ns();
	fields[TSYNC_CLOCK_REAL] = ktime_get_real_fast_ns();
	fields[TSYNC_CLOCK_LOCAL] = local_clock();
	fields[TSYNC_CLOCK_SCHED] = sched_clock();
	fields[TSYNC_CLOCK_WIDTH] = tsync_counter_ordered() - start;
	return start;
}

static void sample_clocks(struct tsync_cpu *cpu)
{
	u64 best[TSYNC_CLOCK_FIELDS], next[TSYNC_CLOCK_FIELDS] = {};
	u64 best_start = read_clocks(best);
	unsigned int i;

	for (i = 1; i < CLOCK_TRIES; i++) {
		u64 start = read_clocks(next);

		if (next[TSYNC_CLOCK_WIDTH] < best[TSYNC_CLOCK_WIDTH]) {
			memcpy(best, next, sizeof(best));
			best_start = start;
		}
	}
	tsync_sync_write(cpu, best_start, TSYNC_EV_CLOCK, best, ARRAY_SIZE(best));
}

/* The key never leaves memory, so nobody can know a token before it is sent. */
static void send_beacon(struct tsync_cpu *cpu, unsigned int flags)
{
	u64 fields[TSYNC_BEACON_SPAN + 1] = { [TSYNC_BEACON_FLAG_BITS] = flags };
	u64 token, start;

	token = siphash_2u64(tsync_counter(), le16_to_cpu(cpu->header.cpu), &token_key);
	token &= GENMASK_ULL(TSYNC_TOKEN_BITS - 1, 0);
	start = tsync_counter_ordered();
	tsync_arch_beacon(token, flags);
	fields[TSYNC_BEACON_SPAN] = tsync_counter_ordered() - start;
	fields[TSYNC_BEACON_TOKEN] = token;
	tsync_sync_write(cpu, start, TSYNC_EV_BEACON, fields, ARRAY_SIZE(fields));
}

static void ask_host_time(struct tsync_cpu *cpu)
{
	u64 fields[TSYNC_PAIRING_HOST_REAL + 1];

	if (tsync_arch_pairing(&fields[TSYNC_PAIRING_COUNTER], &fields[TSYNC_PAIRING_HOST_REAL]))
		tsync_sync_write(cpu, tsync_counter(), TSYNC_EV_PAIRING, fields,
				 ARRAY_SIZE(fields));
}

/* An isolated CPU is allowed one exit a second, and the beacon is worth more than pairing. */
void tsync_sync(struct tsync_cpu *cpu, bool new_epoch)
{
	sample_clocks(cpu);
	if (kvm_guest && cpu->beacon) {
		send_beacon(cpu, 0);
		if (new_epoch || !cpu->isolated)
			ask_host_time(cpu);
	}
	cpu->synced_at = tsync_counter();
}

/* Records a trigger, and tells the host. Returns false if this CPU is not recording. */
bool tsync_trigger(struct tsync_cpu *cpu, u64 late_ns)
{
	u64 fields[] = { [TSYNC_TRIGGER_LATE_NS] = late_ns };

	if (!tsync_begin(cpu, 0))
		return false;
	tsync_sync_write(cpu, cpu->now, TSYNC_EV_TRIGGER, fields, ARRAY_SIZE(fields));
	if (kvm_guest && cpu->beacon)
		send_beacon(cpu, TSYNC_BEACON_TRIGGER);
	return true;
}

void tsync_sync_init(void)
{
	get_random_bytes(&token_key, sizeof(token_key));
	kvm_guest = tsync_arch_is_kvm_guest();
}
