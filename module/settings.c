// SPDX-License-Identifier: GPL-2.0
/* The settings. Each is a module parameter and a file, with one parser for both. */
#include <linux/cc_platform.h>
#include <linux/kobject.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "compat.h"
#include "control.h"
#include "ring.h"
#include "settings.h"
#include "sources/sampler.h"
#include "stack.h"

#define MIN_BUFFER_KB (TSYNC_RING_MIN_BLOCKS * TSYNC_BLOCK_SIZE / 1024)
#define MAX_BUFFER_KB (1024 * 1024)

struct setting;

struct setting_type {
	/* @text has no space around it. Says what is wrong before it fails. */
	int (*parse)(const struct setting *setting, char *text, void *value);
	int (*show)(const void *value, char *page);
};

struct setting {
	struct kobj_attribute file;
	const struct setting_type *type;
	size_t offset; /* in struct tsync_config */
	unsigned int max; /* of a number */
	bool given; /* as a parameter, so that it needs no default */
};

static DEFINE_MUTEX(settings_lock); /* guards config and running */
static bool running;
static struct tsync_config config = {
	.enable = true,
	.groups = TSYNC_GROUP_SCHED | TSYNC_GROUP_IRQ | TSYNC_GROUP_TIMER | TSYNC_GROUP_KVM,
	.sample_hz = 99,
	.buffer_kb = 1024,
};

#define refuse(setting, text, format, ...)                                         \
	({                                                                         \
		pr_err("%s: '%*pE' " format "\n", (setting)->file.attr.name,       \
		       (int)min_t(size_t, strlen(text), 64), text, ##__VA_ARGS__); \
		-EINVAL;                                                           \
	})

static int parse_flag(const struct setting *setting, char *text, void *value)
{
	return kstrtobool(text, value) ? refuse(setting, text, "is neither 1 nor 0") : 0;
}

static int show_flag(const void *value, char *page)
{
	return sysfs_emit(page, "%d\n", *(const bool *)value);
}

static int parse_number(const struct setting *setting, char *text, void *value)
{
	if (kstrtouint(text, 10, value) || *(unsigned int *)value > setting->max)
		return refuse(setting, text, "is not a number from 0 to %u", setting->max);
	return 0;
}

static int parse_ring_size(const struct setting *setting, char *text, void *value)
{
	unsigned int *kb = value;

	if (running)
		return refuse(setting, text, "comes too late: give it to insmod");
	if (kstrtouint(text, 10, kb) || !is_power_of_2(*kb) || *kb < MIN_BUFFER_KB ||
	    *kb > setting->max)
		return refuse(setting, text, "is not a power of two from %u to %u", MIN_BUFFER_KB,
			      setting->max);
	return 0;
}

static int show_number(const void *value, char *page)
{
	return sysfs_emit(page, "%u\n", *(const unsigned int *)value);
}

#define SEPARATORS ", \t\r\n"
#define ITEM(name) name,
#define LISTED(name) " " name

static const char *const group_names[] = { TSYNC_GROUP_NAMES, NULL };
static const char *const counter_names[] = { TSYNC_COUNTER_NAMES(ITEM) NULL };

static int find_name(const char *const *names, const char *word)
{
	int i;

	for (i = 0; names[i]; i++) {
		if (!strcasecmp(word, names[i]))
			return i;
	}
	return -1;
}

static int show_names(const char *const *names, unsigned int bits, char *page, int size)
{
	unsigned int i;

	for (i = 0; names[i]; i++) {
		if (bits & BIT(i))
			size += sysfs_emit_at(page, size, "%s%s", size ? "," : "", names[i]);
	}
	return size + sysfs_emit_at(page, size, "%s\n", size ? "" : "none");
}

static int parse_groups(const struct setting *setting, char *text, void *value)
{
	unsigned int *groups = value;
	char *word;
	int i;

	*groups = 0;
	if (!strcasecmp(text, "none"))
		return 0;
	while ((word = strsep(&text, SEPARATORS))) {
		i = find_name(group_names, word);
		if (i >= 0)
			*groups |= BIT(i);
		else if (*word)
			return refuse(setting, word, "is not sched, irq, timer, kvm or power");
	}
	return *groups ? 0 : refuse(setting, "", "names no group; to record none, write none");
}

static int show_groups(const void *value, char *page)
{
	return show_names(group_names, *(const unsigned int *)value, page, 0);
}

/* NAME, or NAME:PERIOD to take a sample at every PERIOD of it. */
static int parse_counter(const struct setting *setting, char *period,
			 struct tsync_counters *counters)
{
	char *name = strsep(&period, ":");
	int i = find_name(counter_names, name);
	unsigned int least = tsync_counter_is_hardware(i) ? TSYNC_MIN_HARDWARE_PERIOD : 1;

	if (i < 0)
		return refuse(setting, name, "is not one of" TSYNC_COUNTER_NAMES(LISTED));
	counters->chosen |= BIT(i);
	if (!period)
		return 0;
	if (i > TSYNC_COUNTER_PAGE_FAULTS)
		return refuse(setting, name, "can be counted, but not sampled on");
	if (counters->period)
		return refuse(setting, name, "is a second counter to sample on; choose one");
	if (kstrtouint(period, 10, &counters->period) || counters->period < least)
		return refuse(setting, period, "is not a period from %u to %u", least, UINT_MAX);
	counters->sampled = i;
	return 0;
}

static int parse_counters(const struct setting *setting, char *text, void *value)
{
	char *word;

	memset(value, 0, sizeof(struct tsync_counters));
	if (!strcasecmp(text, "none"))
		return 0;
	while ((word = strsep(&text, SEPARATORS))) {
		if (*word && parse_counter(setting, word, value))
			return -EINVAL;
	}
	return 0;
}

static int show_counters(const void *value, char *page)
{
	const struct tsync_counters *counters = value;

	if (!counters->period)
		return show_names(counter_names, counters->chosen, page, 0);
	return show_names(counter_names, counters->chosen & ~BIT(counters->sampled), page,
			  sysfs_emit(page, "%s:%u", counter_names[counters->sampled],
				     counters->period));
}

static int parse_cpus(const struct setting *setting, char *text, void *value)
{
	if (cpulist_parse(text, value) || !cpumask_subset(value, cpu_possible_mask))
		return refuse(setting, text, "is not a list of CPUs within %*pbl",
			      cpumask_pr_args(cpu_possible_mask));
	return 0;
}

static int show_cpus(const void *value, char *page)
{
	return sysfs_emit(page, "%*pbl\n", cpumask_pr_args((const struct cpumask *)value));
}

static const struct setting_type flag_type = { parse_flag, show_flag };
static const struct setting_type number_type = { parse_number, show_number };
static const struct setting_type ring_size_type = { parse_ring_size, show_number };
static const struct setting_type groups_type = { parse_groups, show_groups };
static const struct setting_type counters_type = { parse_counters, show_counters };
static const struct setting_type cpus_type = { parse_cpus, show_cpus };

/* Works on a copy, so that a refused value changes nothing. */
static int change(struct setting *setting, const char *text)
{
	static struct tsync_config next; /* too big for the stack */
	char *copy = kstrdup(text ?: "1", GFP_KERNEL);
	int err;

	if (!copy)
		return -ENOMEM;
	mutex_lock(&settings_lock);
	next = config;
	err = setting->type->parse(setting, strim(copy), (char *)&next + setting->offset);
	if (!err && running)
		err = tsync_control_apply(&next);
	if (!err) {
		config = next;
		setting->given = true;
	}
	mutex_unlock(&settings_lock);
	kfree(copy);
	return err;
}

static int show(const struct setting *setting, char *page)
{
	int size;

	mutex_lock(&settings_lock);
	size = setting->type->show((char *)&config + setting->offset, page);
	mutex_unlock(&settings_lock);
	return size;
}

static ssize_t file_show(struct kobject *kobj, struct kobj_attribute *file, char *page)
{
	return show(container_of(file, struct setting, file), page);
}

static ssize_t file_store(struct kobject *kobj, struct kobj_attribute *file, const char *text,
			  size_t size)
{
	return change(container_of(file, struct setting, file), text) ?: size;
}

static int param_set(const char *text, const struct kernel_param *param)
{
	return change(param->arg, text);
}

static int param_get(char *page, const struct kernel_param *param)
{
	return show(param->arg, page);
}

static const struct kernel_param_ops param_ops = { .set = param_set, .get = param_get };

#define SETTING(name, member, kind, limit, description)            \
	static struct setting name##_setting = {                   \
		.file = __ATTR(name, 0644, file_show, file_store), \
		.type = &kind##_type,                              \
		.offset = offsetof(struct tsync_config, member),   \
		.max = limit,                                      \
	};                                                         \
	module_param_cb(name, &param_ops, &name##_setting, 0444);  \
	MODULE_PARM_DESC(name, description)

SETTING(enable, enable, flag, 0, "Record (default: 1)");
SETTING(events, groups, groups, 0, "Groups of sched, irq, timer, kvm and power, or none");
SETTING(sample_hz, sample_hz, number, TSYNC_MAX_SAMPLE_HZ, "Samples a second (default: 99)");
SETTING(sample_cpus, sample_cpus, cpus, 0, "CPUs to sample (default: all but isolated ones)");
SETTING(stack_depth, stack_depth, number, TSYNC_MAX_FRAMES, "Frames a sample (default: the PC)");
SETTING(counters, counters, counters, 0, "Counters to record; NAME:PERIOD also samples on one");
SETTING(trigger_us, trigger_us, number, INT_MAX, "Fire a trigger if a sample is this late");
SETTING(buffer_kb, buffer_kb, ring_size, MAX_BUFFER_KB, "Ring size per CPU (default: 1024)");
SETTING(beacon, beacon, flag, 0, "Let a KVM host find us (default: 1, unless confidential)");

static struct attribute *files[] = {
	&enable_setting.file.attr,	&events_setting.file.attr,
	&sample_hz_setting.file.attr,	&sample_cpus_setting.file.attr,
	&stack_depth_setting.file.attr, &counters_setting.file.attr,
	&trigger_us_setting.file.attr,	&buffer_kb_setting.file.attr,
	&beacon_setting.file.attr,	NULL,
};

const struct attribute_group tsync_settings_group = { .attrs = files };

static void set_machine_defaults(void)
{
	unsigned int cpu;

	if (!beacon_setting.given)
		config.beacon = !cc_platform_has(CC_ATTR_GUEST_MEM_ENCRYPT);
	if (sample_cpus_setting.given)
		return;
	for_each_possible_cpu(cpu) {
		if (!tsync_cpu_is_isolated(cpu))
			cpumask_set_cpu(cpu, &config.sample_cpus);
	}
}

int tsync_settings_start(void)
{
	int err;

	mutex_lock(&settings_lock);
	set_machine_defaults();
	err = tsync_control_init(&config);
	running = !err;
	mutex_unlock(&settings_lock);
	return err;
}

/* Settings can still be written after this, to no effect. */
void tsync_settings_stop(void)
{
	mutex_lock(&settings_lock);
	running = false;
	tsync_control_exit();
	mutex_unlock(&settings_lock);
}
