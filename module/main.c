// SPDX-License-Identifier: GPL-2.0
/* tsync: a flight recorder that puts a KVM host and its guests on one timeline. */
#include <linux/module.h>

#include "reader.h"
#include "settings.h"
#include "sources/kvm.h"
#include "sync.h"
#include "sysfs.h"
#include "writer.h"

static int __init tsync_init(void)
{
	int err;

	err = tsync_arch_init();
	if (err)
		return err;
	tsync_sync_init();
	tsync_kvm_init();

	err = tsync_writer_init();
	if (err)
		goto err_arch;
	err = tsync_settings_start();
	if (err)
		goto err_writer;
	err = tsync_sysfs_init();
	if (err)
		goto err_settings;
	return 0;

err_settings:
	tsync_settings_stop();
err_writer:
	tsync_writer_exit();
err_arch:
	tsync_arch_exit();
	return err;
}

/* Recording stops before the files go, so that readers get the last of it and then EOF. */
static void __exit tsync_exit(void)
{
	tsync_settings_stop();
	tsync_reader_dismiss();
	tsync_sysfs_exit();
	tsync_reader_exit();
	tsync_writer_exit();
	tsync_arch_exit();
}

module_init(tsync_init);
module_exit(tsync_exit);

MODULE_DESCRIPTION("One exact timeline for a KVM host and its guests");
MODULE_LICENSE("GPL");
