/* SPDX-License-Identifier: GPL-2.0 */
/* The module's settings, changed for the length of one recording. */
#ifndef TSYNC_RECORD_SETTINGS_H
#define TSYNC_RECORD_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

#define TSYNC_NR_SETTINGS 5
#define TSYNC_SETTINGS_KEY 512
#define TSYNC_SETTING_SIZE 4096

/* clang-format off */
#define TSYNC_SETTINGS_OPTIONS \
	{ "events", required_argument, NULL, TSYNC_SETTINGS_KEY }, \
	{ "sample-cpus", required_argument, NULL, TSYNC_SETTINGS_KEY + 1 }, \
	{ "stack-depth", required_argument, NULL, TSYNC_SETTINGS_KEY + 2 }, \
	{ "counters", required_argument, NULL, TSYNC_SETTINGS_KEY + 3 }, \
	{ "sample-hz", required_argument, NULL, TSYNC_SETTINGS_KEY + 4 }

#define TSYNC_SETTINGS_HELP \
	"\nThese change the module's settings until the recording ends, in guests too:\n" \
	"  --events GROUPS         of sched, irq, timer, kvm and power; or none\n" \
	"  --sample-hz HZ          samples a second on each CPU, up to 10000; 0 for none\n" \
	"  --sample-cpus LIST      this machine's CPUs to sample, such as 0-3,8\n" \
	"  --stack-depth FRAMES    frames in each sample, up to 64; 0 for the PC alone\n" \
	"  --counters LIST         such as memory,page-faults; cycles:1000000 also takes\n" \
	"                          a sample every million cycles\n"
/* clang-format on */

/* All zeros changes nothing. */
struct tsync_settings {
	struct tsync_setting {
		const char *wanted;
		bool changed;
		int fd; /* locked, if @changed */
		char earlier[TSYNC_SETTING_SIZE];
	} at[TSYNC_NR_SETTINGS];
};

/* Returns false if @key is not one of TSYNC_SETTINGS_OPTIONS. */
bool tsync_settings_take(struct tsync_settings *settings, int key, const char *value);
/* Both return an exit status, and have complained. Restore even if applying failed. */
int tsync_settings_apply(struct tsync_settings *settings);
int tsync_settings_restore(struct tsync_settings *settings);
/* Once applied: the options for a guest's recorder. They hold nothing that a shell would act on. */
void tsync_settings_for_guests(const struct tsync_settings *settings, char *text, size_t room);

bool tsync_is_enabled(void);
bool tsync_is_sampling(void);
/* Not if it is isolated, unless it is sampled all the same. */
bool tsync_may_interrupt(unsigned int cpu);

#endif
