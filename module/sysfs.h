/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_SYSFS_H
#define TSYNC_SYSFS_H

int tsync_sysfs_init(void);
void tsync_sysfs_exit(void);

#endif
