// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "../../uapi/events.h"
#include "recorder.h"
#include "settings.h"

#define LISTED(name) " " name

static const struct option options[TSYNC_NR_SETTINGS] = { TSYNC_SETTINGS_OPTIONS };

/* In the order of the options. Only the module parses a value; this is what to say if it refuses. */
static const struct {
	const char *path, *takes;
} files[TSYNC_NR_SETTINGS] = {
	{ TSYNC_SYSFS "/events", "a list of sched, irq, timer, kvm and power; or none" },
	{ TSYNC_SYSFS "/sample_cpus", "a list of this machine's CPUs, such as 0-3,8" },
	{ TSYNC_SYSFS "/stack_depth", "a number from 0 to 64" },
	{ TSYNC_SYSFS "/counters",
	  "a list of" TSYNC_COUNTER_NAMES(LISTED) "; one of the first five may have a :PERIOD, of "
						  "10000 or more for the first four" },
	{ TSYNC_SYSFS "/sample_hz", "a number from 0 to 10000" },
};

/* Gives the value with its newline, or nothing. */
static const char *read_value(const char *path, char *value)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, value, TSYNC_SETTING_SIZE - 1);

	value[size > 0 ? size : 0] = '\0';
	if (fd >= 0)
		close(fd);
	return value;
}

/* In one write, and never an empty one, which the module would not see. */
static int write_value(int fd, const char *value)
{
	char line[TSYNC_SETTING_SIZE];
	size_t size = snprintf(line, sizeof(line), "%s\n", value);

	errno = EINVAL;
	return size < sizeof(line) && pwrite(fd, line, size, 0) > 0 ? 0 : -1;
}

static int explain(unsigned int i, const char *value)
{
	switch (errno) {
	case EINVAL:
		return tsync_usage("record", "--%s %s: it takes %s", options[i].name, value,
				   files[i].takes);
	case EWOULDBLOCK:
		return tsync_complain("--%s: another tsync record has changed that setting",
				      options[i].name);
	case EOPNOTSUPP:
		return tsync_complain("--%s %s: this machine has no PMU that counts that",
				      options[i].name, value);
	default:
		return tsync_complain("--%s %s: %m", options[i].name, value);
	}
}

bool tsync_settings_take(struct tsync_settings *settings, int key, const char *value)
{
	if (key < TSYNC_SETTINGS_KEY || key >= TSYNC_SETTINGS_KEY + TSYNC_NR_SETTINGS)
		return false;
	settings->at[key - TSYNC_SETTINGS_KEY].wanted = value;
	return true;
}

int tsync_settings_apply(struct tsync_settings *settings)
{
	for (unsigned int i = 0; i < TSYNC_NR_SETTINGS; i++) {
		struct tsync_setting *setting = &settings->at[i];

		if (!setting->wanted)
			continue;
		/* Without the lock, a second recorder would later put back the first one's value. */
		setting->fd = open(files[i].path, O_WRONLY | O_CLOEXEC);
		if (setting->fd < 0 || flock(setting->fd, LOCK_EX | LOCK_NB))
			return explain(i, setting->wanted);
		read_value(files[i].path, setting->earlier);
		if (write_value(setting->fd, setting->wanted))
			return explain(i, setting->wanted);
		setting->changed = true;
	}
	return TSYNC_DONE;
}

int tsync_settings_restore(struct tsync_settings *settings)
{
	int status = TSYNC_DONE;

	for (unsigned int i = TSYNC_NR_SETTINGS; i--;) {
		struct tsync_setting *setting = &settings->at[i];

		if (!setting->changed)
			continue;
		/* A module that was unloaded took its settings with it. */
		if (write_value(setting->fd, setting->earlier) && errno != ENODEV)
			status = tsync_complain("cannot put %s back: %m", files[i].path);
		close(setting->fd);
		setting->changed = false;
	}
	return status;
}

/* As the module spells them. A guest's CPUs are its own, so that list is not passed on. */
void tsync_settings_for_guests(const struct tsync_settings *settings, char *text, size_t room)
{
	char value[TSYNC_SETTING_SIZE];

	*text = '\0';
	for (unsigned int i = 0; i < TSYNC_NR_SETTINGS; i++) {
		if (!settings->at[i].changed || !strcmp(options[i].name, "sample-cpus"))
			continue;
		read_value(files[i].path, value);
		snprintf(text + strlen(text), room - strlen(text), " --%s=%.*s", options[i].name,
			 (int)strcspn(value, "\n"), value);
	}
}

bool tsync_is_enabled(void)
{
	char value[TSYNC_SETTING_SIZE];

	return *read_value(TSYNC_SYSFS "/enable", value) == '1';
}

bool tsync_is_sampling(void)
{
	char value[TSYNC_SETTING_SIZE];

	return *read_value(TSYNC_SYSFS "/sample_hz", value) != '0' ||
	       strchr(read_value(TSYNC_SYSFS "/counters", value), ':');
}

static bool is_listed(const char *path, unsigned int cpu)
{
	char value[TSYNC_SETTING_SIZE], *p = value;

	for (read_value(path, value); isdigit(*p); p += *p == ',') {
		unsigned long first = strtoul(p, &p, 10);
		unsigned long last = *p == '-' ? strtoul(p + 1, &p, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

bool tsync_may_interrupt(unsigned int cpu)
{
	return is_listed(TSYNC_SYSFS "/sample_cpus", cpu) ||
	       !(is_listed("/sys/devices/system/cpu/isolated", cpu) ||
		 is_listed("/sys/devices/system/cpu/nohz_full", cpu));
}
