// SPDX-License-Identifier: GPL-2.0
/*
 * Attaching probes. Tracepoints are found by name, in the kernel and in modules
 * as they come and go, so tsync depends on no other module.
 */
#include <linux/module.h>
#include <linux/mutex.h>

#include "probe.h"

static struct tsync_probe *const tables[] = {
	tsync_sched_probes, tsync_irq_probes,	 tsync_timer_probes,
	tsync_power_probes, tsync_vector_probes, tsync_kvm_probes,
};

#define for_each_probe(probe)                                       \
	for (size_t table = 0; table < ARRAY_SIZE(tables); table++) \
		for (probe = tables[table]; probe && probe->name; probe++)

static DEFINE_MUTEX(probes_lock); /* guards the tables and wanted_groups */
static unsigned int wanted_groups;

static int set_attached(struct tsync_probe *probe, bool attach)
{
	void *data = (void *)(unsigned long __force)tsync_cpus;
	int err = 0;

	if (attach == probe->attached)
		return 0;
	if (attach)
		err = tracepoint_probe_register(probe->tracepoint, probe->function, data);
	else
		tracepoint_probe_unregister(probe->tracepoint, probe->function, data);
	if (err)
		pr_err("cannot attach to %s: %pe\n", probe->name, ERR_PTR(err));
	else
		probe->attached = attach;
	return err;
}

static int attach_groups(unsigned int groups)
{
	struct tsync_probe *probe;
	int err = 0;

	for_each_probe(probe)
		err = set_attached(probe, probe->tracepoint && probe->group & groups) ?: err;
	return err;
}

/* On failure the probes are as they were. Taking groups away cannot fail. */
int tsync_probes_set(unsigned int groups)
{
	int err;

	mutex_lock(&probes_lock);
	err = attach_groups(groups);
	if (err && groups & ~wanted_groups) {
		attach_groups(wanted_groups);
	} else {
		wanted_groups = groups;
		err = 0;
	}
	mutex_unlock(&probes_lock);
	return err;
}

static void tracepoint_came(struct tracepoint *tracepoint, void *unused)
{
	struct tsync_probe *probe;

	for_each_probe(probe) {
		if (probe->tracepoint || strcmp(probe->name, tracepoint->name))
			continue;
		probe->tracepoint = tracepoint;
		set_attached(probe, probe->group & wanted_groups);
	}
}

static void tracepoint_going(struct tracepoint *tracepoint)
{
	struct tsync_probe *probe;

	for_each_probe(probe) {
		if (probe->tracepoint != tracepoint)
			continue;
		set_attached(probe, false);
		probe->tracepoint = NULL;
	}
}

/* Also called for the modules that are loaded when we register and unregister. */
static int module_changed(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *mod = ((struct tp_module *)data)->mod;
	unsigned int i;

	mutex_lock(&probes_lock);
	for (i = 0; i < mod->num_tracepoints; i++) {
		struct tracepoint *tracepoint = tracepoint_ptr_deref(&mod->tracepoints_ptrs[i]);

		if (state == MODULE_STATE_COMING)
			tracepoint_came(tracepoint, NULL);
		else if (state == MODULE_STATE_GOING)
			tracepoint_going(tracepoint);
	}
	mutex_unlock(&probes_lock);
	return NOTIFY_OK;
}

static struct notifier_block module_notifier = { .notifier_call = module_changed };

int tsync_probes_init(void)
{
	for_each_kernel_tracepoint(tracepoint_came, NULL)
		;
	return register_tracepoint_module_notifier(&module_notifier);
}

void tsync_probes_exit(void)
{
	tsync_probes_set(0);
	unregister_tracepoint_module_notifier(&module_notifier);
	tracepoint_synchronize_unregister();
}
