// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/tsync, and its files other than the settings. */
#include <linux/kobject.h>
#include <linux/sysfs.h>

#include "reader.h"
#include "settings.h"
#include "sources/mark.h"
#include "sync.h"
#include "sysfs.h"
#include "writer.h"

/* Totals come first, and a page always has room for them. */
#define STATS_LINE_MAX 64

static struct kobject *directory;

static ssize_t buffer_read(struct file *file, struct kobject *kobj, tsync_bin_attribute *attribute,
			   char *to, loff_t offset, size_t size)
{
	return tsync_reader_read(file, to, offset, size);
}

static ssize_t mark_store(struct kobject *kobj, struct kobj_attribute *attribute, const char *text,
			  size_t size)
{
	return tsync_mark(text, size) ?: size;
}

static ssize_t trigger_store(struct kobject *kobj, struct kobj_attribute *attribute,
			     const char *text, size_t size)
{
	bool fired;

	local_irq_disable();
	fired = tsync_trigger(this_cpu_ptr(tsync_cpus), 0);
	local_irq_enable();
	if (fired)
		return size;
	pr_err_ratelimited("trigger: recording is off; write 1 to enable\n");
	return -EBADF;
}

static ssize_t version_show(struct kobject *kobj, struct kobj_attribute *attribute, char *page)
{
	return sysfs_emit(page, "%d\n", TSYNC_FORMAT_VERSION);
}

/* These race with the writers, and are exact once recording is off. */
static u64 records_written(const struct tsync_cpu *cpu)
{
	u64 records = 0;
	unsigned int kind;

	for (kind = 0; kind < TSYNC_NR_RINGS; kind++)
		records += data_race(tsync_ring_records(&cpu->rings[kind])); /* see above */
	return records;
}

static u64 bytes_written(const struct tsync_cpu *cpu)
{
	unsigned int kind;
	u64 bytes = 0;

	for (kind = 0; kind < TSYNC_NR_RINGS; kind++) {
		const struct tsync_block *open = READ_ONCE(cpu->rings[kind].open);

		bytes += data_race(cpu->rings[kind].bytes); /* see above */
		if (open)
			bytes += le32_to_cpu(READ_ONCE(open->committed));
	}
	return bytes;
}

static ssize_t stats_show(struct kobject *kobj, struct kobj_attribute *attribute, char *page)
{
	u64 records = 0, bytes = 0, nmi = 0, beacons = 0;
	unsigned int i;
	int size;

	for_each_possible_cpu(i) {
		const struct tsync_cpu *cpu = per_cpu_ptr(tsync_cpus, i);

		records += records_written(cpu);
		bytes += bytes_written(cpu);
		nmi += READ_ONCE(cpu->drops[TSYNC_DROP_NMI]);
		beacons += READ_ONCE(cpu->drops[TSYNC_DROP_BEACON]);
	}
	size = sysfs_emit(page, "records %llu\nbytes %llu\nreaders %u\n", records, bytes,
			  tsync_reader_count());
	size += sysfs_emit_at(page, size, "dropped_in_nmi %llu\ndropped_beacons %llu\n", nmi,
			      beacons);
	for_each_possible_cpu(i) {
		records = records_written(per_cpu_ptr(tsync_cpus, i));
		if (records && size < PAGE_SIZE - STATS_LINE_MAX)
			size += sysfs_emit_at(page, size, "cpu%u %llu\n", i, records);
	}
	return size;
}

static struct bin_attribute buffer_file = {
	.attr = { .name = "buffer", .mode = 0400 },
	.read = buffer_read,
};

static struct kobj_attribute mark_file = __ATTR_WO(mark);
static struct kobj_attribute trigger_file = __ATTR_WO(trigger);
static struct kobj_attribute stats_file = __ATTR_RO_MODE(stats, 0400);
static struct kobj_attribute version_file = __ATTR_RO(version);

static struct attribute *files[] = {
	&mark_file.attr, &trigger_file.attr, &stats_file.attr, &version_file.attr, NULL,
};
static const struct attribute_group group = { .attrs = files };

int tsync_sysfs_init(void)
{
	int err;

	directory = kobject_create_and_add("tsync", kernel_kobj);
	if (!directory)
		return -ENOMEM;
	/* The buffer comes last: if this fails, there can be no reader to wait for. */
	err = sysfs_create_group(directory, &group)			   ?:
		      sysfs_create_group(directory, &tsync_settings_group) ?:
		      sysfs_create_bin_file(directory, &buffer_file);
	if (err)
		tsync_sysfs_exit();
	return err;
}

/* Removes the files, and waits for the calls that are under way. */
void tsync_sysfs_exit(void)
{
	kobject_del(directory);
	kobject_put(directory);
}
