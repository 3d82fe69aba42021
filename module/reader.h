/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_READER_H
#define TSYNC_READER_H

#include <linux/fs.h>

ssize_t tsync_reader_read(struct file *file, char *to, loff_t offset, size_t size);
void tsync_reader_set_live(bool live);
unsigned int tsync_reader_count(void);
void tsync_reader_dismiss(void);
void tsync_reader_exit(void);

#endif
