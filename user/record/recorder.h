/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that read the module. They use libc only, so that they drop onto any board. */
#ifndef TSYNC_RECORDER_H
#define TSYNC_RECORDER_H

#include <signal.h>

#define TSYNC_VERSION "0.1.0"
#define TSYNC_SYSFS "/sys/kernel/tsync"

/* Exit statuses, of every command. */
enum {
	TSYNC_DONE,
	TSYNC_FAILED,
	TSYNC_USAGE
};

/* Both print "tsync: " and the message. They return TSYNC_FAILED and TSYNC_USAGE. */
int tsync_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
int tsync_usage(const char *command, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* For getopt_long()'s ':' and '?'. */
int tsync_bad_option(const char *command, int key, char **argv);

/* Seconds, or a number with ns, us, ms, s, m or h. Returns 0 or -1. */
int tsync_parse_time(const char *text, long long *ns);

/* Those that tell a recorder to end. */
void tsync_ending_signals(sigset_t *signals);
void tsync_catch_signals(const sigset_t *signals, void (*handler)(int), int flags);

/* argv[0] is the command's name. */
int tsync_record_main(int argc, char **argv);
int tsync_snapshot_main(int argc, char **argv);

#endif
