// SPDX-License-Identifier: GPL-2.0
/*
 * Process 1 of every test machine. It is C because starting a process is slow under emulation.
 * A guest has its name in RIG_GUEST, from the kernel command line.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"

static void mount_at(const char *type, const char *path)
{
	mkdir(path, 0755);
	if (mount(type, path, type, 0, NULL))
		err(1, "mounting %s", path);
}

/* The files are numbered in the order of their dependencies. */
static void load_modules(void)
{
	glob_t found;

	if (glob("/boot/*.ko", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDONLY);

		if (syscall(SYS_finit_module, fd, "", 0))
			err(1, "%s", found.gl_pathv[i]);
		close(fd);
	}
	globfree(&found);
}

/* Which disk is which depends on the bus, and a test may have added its own. */
static void mount_disks(void)
{
	char disk[] = "/dev/vda";

	mkdir("/mnt", 0755);
	mkdir("/usr", 0755);
	mkdir("/rig", 0755);
	for (; !access(disk, F_OK); disk[strlen(disk) - 1]++) {
		if (mount(disk, "/mnt", "erofs", MS_RDONLY, NULL))
			continue;
		if (mount("/mnt", access("/mnt/lib.sh", F_OK) ? "/usr" : "/rig", NULL, MS_MOVE,
			  NULL))
			err(1, "moving %s", disk);
	}
}

static void link_port(int number)
{
	char pattern[32], name[32];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/dev/vport*p%d", number);
	snprintf(name, sizeof(name), "/run/ports/%d", number);
	while (glob(pattern, 0, NULL, &found))
		usleep(2000);
	if (symlink(found.gl_pathv[0], name))
		err(1, "%s", name);
	globfree(&found);
}

static void set_environment(void)
{
	char module[PATH_MAX];
	struct utsname kernel;

	uname(&kernel);
	snprintf(module, sizeof(module), "/rig/modules/%s/tsync.ko", kernel.release);
	setenv("TSYNC_KO", module, 1);
	setenv("PATH", "/rig/bin:/usr/bin:/usr/sbin:/rig/vm", 1);
	setenv("HOME", "/tmp", 1);
	setenv("OUT", "/tmp", 1);
}

int main(void)
{
	const char *guest = getenv("RIG_GUEST");
	const char *name = guest ?: "host";
	pid_t child;

	mount_at("devtmpfs", "/dev");
	mount_at("proc", "/proc");
	mount_at("sysfs", "/sys");
	mount_at("tmpfs", "/tmp");
	mount_at("tmpfs", "/dev/shm");
	mount_at("debugfs", "/sys/kernel/debug");
	mount_at("tracefs", "/sys/kernel/tracing");
	mount_at("devpts", "/dev/pts");
	if (symlink("/proc/self/fd", "/dev/fd") || symlink("fd/0", "/dev/stdin") ||
	    symlink("fd/1", "/dev/stdout") || symlink("fd/2", "/dev/stderr"))
		err(1, "/dev/fd");
	load_modules();
	mount_disks();
	for (int number = 1; number <= CHANNEL_PORTS; number++)
		link_port(number);
	set_environment();
	if (sethostname(name, strlen(name)) || chdir("/tmp"))
		err(1, "%s", name);

	child = fork();
	if (!child) {
		if (guest)
			execl("/rig/bin/channel-serve", "channel-serve", "/run/ports", NULL);
		else
			execl("/bin/bash", "bash", "/rig/host.sh", NULL);
		err(1, "exec");
	}
	while (wait(NULL) != child)
		;
	return reboot(RB_POWER_OFF);
}
