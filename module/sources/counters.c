// SPDX-License-Identifier: GPL-2.0
/* Counters. Reading them takes locks, so a worker does it, and only while some are chosen. */
#include <linux/mm.h>
#include <linux/netdevice.h>
#include <linux/vmstat.h>
#include <linux/workqueue.h>

#include "../writer.h"
#include "pmu.h"

#define READ_INTERVAL (HZ / 10)
#define SECTOR_BYTES 512

static void read_work_fn(struct work_struct *work);

/* These belong to the worker, and to tsync_counters_set() once it has cancelled that. */
static DECLARE_DELAYED_WORK(read_work, read_work_fn);
static struct tsync_counters active;
static struct cpumask active_cpus;

static u64 read_memory(unsigned int counter)
{
	return (u64)(totalram_pages() - si_mem_available()) << PAGE_SHIFT;
}

static u64 read_block(unsigned int counter)
{
	static unsigned long events[NR_VM_EVENT_ITEMS]; /* too big for the stack */
	static u64 sectors[2];
	bool out = counter == TSYNC_COUNTER_BLOCK_WRITE;

#ifdef CONFIG_VM_EVENT_COUNTERS
	all_vm_events(events);
#endif
	/* The kernel's count wraps on 32 bits. */
	sectors[out] += events[out ? PGPGOUT : PGPGIN] - (unsigned long)sectors[out];
	return sectors[out] * SECTOR_BYTES;
}

static u64 read_net(unsigned int counter)
{
	static u64 last[2], total[2];
	bool out = counter == TSYNC_COUNTER_NET_TX;
	u64 bytes = 0;
#ifdef CONFIG_NET
	struct rtnl_link_stats64 stats;
	struct net_device *device;

	rcu_read_lock();
	for_each_netdev_rcu(&init_net, device) {
		dev_get_stats(device, &stats);
		bytes += out ? stats.tx_bytes : stats.rx_bytes;
	}
	rcu_read_unlock();
#endif
	/* A device that goes away takes its count with it. */
	total[out] += bytes - min(bytes, last[out]);
	last[out] = bytes;
	return total[out];
}

static u64 (*const readers[TSYNC_NR_COUNTERS])(unsigned int counter) = {
	[0 ... TSYNC_NR_PMU_COUNTERS - 1] = tsync_pmu_read,
	[TSYNC_COUNTER_MEMORY] = read_memory,
	[TSYNC_COUNTER_BLOCK_READ] = read_block,
	[TSYNC_COUNTER_BLOCK_WRITE] = read_block,
	[TSYNC_COUNTER_NET_RX] = read_net,
	[TSYNC_COUNTER_NET_TX] = read_net,
};

/* Unbound, so that it stays off isolated CPUs. */
static void schedule_read(unsigned long delay)
{
	if (active.chosen)
		queue_delayed_work(system_unbound_wq, &read_work, delay);
}

static void read_work_fn(struct work_struct *work)
{
	unsigned long chosen = active.chosen;
	unsigned int counter;

	/* Takes in the CPUs that have come online. One that fails is tried again next time. */
	tsync_pmu_open(&active, &active_cpus);
	for_each_set_bit(counter, &chosen, TSYNC_NR_COUNTERS) {
		u64 fields[] = { counter, readers[counter](counter) };

		tsync_emit_fields(TSYNC_EV_COUNTER, fields, ARRAY_SIZE(fields));
	}
	schedule_read(READ_INTERVAL);
}

/* NULL stops them all. On failure they are as they were. Not under cpus_read_lock(). */
int tsync_counters_set(const struct tsync_counters *counters, const struct cpumask *sample_cpus)
{
	static const struct tsync_counters none;
	int err;

	counters = counters ?: &none;
	if (!memcmp(counters, &active, sizeof(active)) && cpumask_equal(sample_cpus, &active_cpus))
		return 0;
	cancel_delayed_work_sync(&read_work);
	tsync_pmu_close();
	err = tsync_pmu_open(counters, sample_cpus);
	if (err) {
		pr_err("counters: this machine's PMU cannot count those, or it has none: %pe\n",
		       ERR_PTR(err));
		tsync_pmu_close();
	} else {
		active = *counters;
		cpumask_copy(&active_cpus, sample_cpus);
	}
	schedule_read(0);
	return err == -ENOENT ? -EOPNOTSUPP : err;
}
