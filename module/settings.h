/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_SETTINGS_H
#define TSYNC_SETTINGS_H

#include <linux/sysfs.h>

extern const struct attribute_group tsync_settings_group;

int tsync_settings_start(void);
void tsync_settings_stop(void);

#endif
