// SPDX-License-Identifier: GPL-2.0
/* Makes every CPU follow the configuration, through changes, hotplug and suspend. */
#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/suspend.h>

#include "control.h"
#include "probe.h"
#include "reader.h"
#include "sources/sampler.h"
#include "stack.h"
#include "sync.h"

/* Written under both locks, so hotplug callbacks and holders of control_lock can read them. */
static struct tsync_config active;
static bool suspended;
static DEFINE_MUTEX(control_lock); /* taken before cpus_read_lock() */

static int hotplug_state;

static void update_this_cpu(void *argument)
{
	enum tsync_cpu_state cause = (unsigned long)argument;
	unsigned int hz = 0;

	if (cause < TSYNC_CPU_STOP && (!active.enable || suspended))
		cause = TSYNC_CPU_STOP;
	if (cause < TSYNC_CPU_STOP && cpumask_test_cpu(smp_processor_id(), &active.sample_cpus))
		hz = active.sample_hz;
	tsync_writer_set(cause, active.groups, hz, active.beacon);
	tsync_sampler_set(hz, active.trigger_us);
}

/* Under cpus_read_lock(). By interrupt, since a real-time task could starve a thread. */
static void update_all_cpus(enum tsync_cpu_state cause)
{
	on_each_cpu(update_this_cpu, (void *)(unsigned long)cause, true);
}

static void update_hotplugged_cpu(enum tsync_cpu_state cause)
{
	local_irq_disable();
	update_this_cpu((void *)(unsigned long)cause);
	local_irq_enable();
}

/* A tracer is no reason to keep a CPU offline, so this never fails. */
static int cpu_came(unsigned int cpu)
{
	if (tsync_writer_alloc(cpu, active.buffer_kb))
		pr_err("no memory for the rings of CPU %u: it is not recorded\n", cpu);
	else
		update_hotplugged_cpu(TSYNC_CPU_ONLINE);
	return 0;
}

static int cpu_going(unsigned int cpu)
{
	update_hotplugged_cpu(TSYNC_CPU_OFFLINE);
	return 0;
}

/* Suspend can reset the counter and freezes the clocks, so nothing is recorded across it. */
static int power_changed(struct notifier_block *block, unsigned long action, void *unused)
{
	mutex_lock(&control_lock);
	cpus_read_lock();
	suspended = action == PM_SUSPEND_PREPARE || action == PM_HIBERNATION_PREPARE ||
		    action == PM_RESTORE_PREPARE;
	update_all_cpus(suspended ? TSYNC_CPU_SUSPEND : TSYNC_CPU_RESUME);
	cpus_read_unlock();
	mutex_unlock(&control_lock);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = power_changed };

static int module_changed(struct notifier_block *block, unsigned long state, void *mod)
{
	if (state == MODULE_STATE_COMING)
		tsync_sync_module(((struct module *)mod)->name);
	return NOTIFY_OK;
}

static struct notifier_block module_notifier = { .notifier_call = module_changed };

/*
 * Probes come before CPUs announce their group and go after, so that an announced
 * group is never missing a record. On failure nothing has changed.
 */
int tsync_control_apply(const struct tsync_config *config)
{
	unsigned int groups = config->enable ? config->groups : 0;
	unsigned int old_groups = active.enable ? active.groups : 0;
	enum tsync_cpu_state cause = active.enable ? TSYNC_CPU_SETTINGS : TSYNC_CPU_START;
	int err;

	err = tsync_probes_set(groups | old_groups);
	if (err)
		return err;
	err = tsync_counters_set(config->enable ? &config->counters : NULL, &config->sample_cpus);
	if (err) {
		tsync_probes_set(old_groups);
		return err;
	}

	WRITE_ONCE(tsync_stack_depth, config->stack_depth);
	mutex_lock(&control_lock);
	cpus_read_lock();
	active = *config;
	update_all_cpus(cause);
	cpus_read_unlock();
	mutex_unlock(&control_lock);

	tsync_reader_set_live(config->enable);
	return tsync_probes_set(groups);
}

static int alloc_online_cpus(unsigned int buffer_kb)
{
	u64 wanted_kb = (u64)buffer_kb * num_online_cpus();
	u64 available_kb = (u64)si_mem_available() * (PAGE_SIZE / 1024);
	unsigned int cpu;

	if (wanted_kb > available_kb / 2) {
		pr_err("buffer_kb: %u on %u CPUs is over half of the %llu KiB available\n",
		       buffer_kb, num_online_cpus(), available_kb);
		return -ENOMEM;
	}
	for_each_online_cpu(cpu) {
		if (tsync_writer_alloc(cpu, buffer_kb)) {
			pr_err("buffer_kb: cannot allocate %u KiB for CPU %u\n", buffer_kb, cpu);
			return -ENOMEM;
		}
	}
	return 0;
}

int tsync_control_init(const struct tsync_config *config)
{
	int err;

	active.buffer_kb = config->buffer_kb;
	cpus_read_lock();
	hotplug_state = alloc_online_cpus(config->buffer_kb) ?:
				cpuhp_setup_state_nocalls_cpuslocked(CPUHP_AP_ONLINE_DYN,
								     "tsync:online", cpu_came,
								     cpu_going);
	cpus_read_unlock();
	if (hotplug_state < 0)
		return hotplug_state;

	err = register_pm_notifier(&power_notifier);
	if (err)
		goto err_hotplug;
	err = register_module_notifier(&module_notifier);
	if (err)
		goto err_power;
	err = tsync_probes_init();
	if (err)
		goto err_module;
	err = tsync_control_apply(config);
	if (err)
		goto err_probes;
	return 0;

err_probes:
	tsync_probes_exit();
err_module:
	unregister_module_notifier(&module_notifier);
err_power:
	unregister_pm_notifier(&power_notifier);
err_hotplug:
	cpuhp_remove_state_nocalls(hotplug_state);
	return err;
}

void tsync_control_exit(void)
{
	tsync_counters_set(NULL, &active.sample_cpus);
	unregister_module_notifier(&module_notifier);
	unregister_pm_notifier(&power_notifier);
	cpus_read_lock();
	cpuhp_remove_state_nocalls_cpuslocked(hotplug_state);
	update_all_cpus(TSYNC_CPU_STOP);
	cpus_read_unlock();
	tsync_reader_set_live(false);
	tsync_probes_exit();
}
