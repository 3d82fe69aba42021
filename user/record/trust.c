// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder.h"
#include "trust.h"

/* Returns 0 if there is no such thread. */
static unsigned long long process_of(unsigned long long thread)
{
	unsigned long long pid = 0;
	char text[256];
	FILE *status;

	snprintf(text, sizeof(text), "/proc/%llu/status", thread);
	status = fopen(text, "re");
	if (!status)
		return 0;
	while (!pid && fgets(text, sizeof(text), status)) {
		if (strncmp(text, "Tgid:", strlen("Tgid:")) == 0)
			pid = strtoull(text + strlen("Tgid:"), NULL, 10);
	}
	fclose(status);
	return pid;
}

int tsync_trust_add(struct tsync_trust *trust, unsigned long long pid)
{
	struct tsync_trusted_vm vm = { .pid = process_of(pid) };
	char path[32];

	if (trust->n == TSYNC_MAX_TRUSTED)
		return tsync_usage("snapshot", "--trust-vm: over the limit of %d VMs",
				   TSYNC_MAX_TRUSTED);
	snprintf(path, sizeof(path), "/proc/%llu", vm.pid);
	vm.proc_fd = open(path, O_PATH | O_CLOEXEC);
	if (vm.proc_fd < 0)
		return tsync_complain("--trust-vm %llu: no such process", pid);
	trust->vms[trust->n++] = vm;
	return TSYNC_DONE;
}

/* Each refusal is said once, so that a guest cannot fill the log. */
bool tsync_trust_accepts(struct tsync_trust *trust, unsigned long long pid, long long now_ns)
{
	for (struct tsync_trusted_vm *vm = trust->vms; vm < trust->vms + trust->n; vm++) {
		bool due = now_ns >= vm->next_ns;

		if (vm->pid != pid)
			continue;
		if (due)
			vm->next_ns = now_ns + trust->interval_ns;
		else if (!vm->warned)
			tsync_complain("VM %llu triggered again within --vm-interval: ignored",
				       pid);
		vm->warned = !due;
		return due;
	}
	if (!trust->warned)
		tsync_complain("VM %llu triggered: ignored without --trust-vm %llu", pid, pid);
	trust->warned = true;
	return false;
}

void tsync_trust_expire(struct tsync_trust *trust)
{
	for (struct tsync_trusted_vm *vm = trust->vms; vm < trust->vms + trust->n; vm++) {
		if (!vm->exited) {
			vm->exited = faccessat(vm->proc_fd, "stat", F_OK, 0) != 0;
		} else if (vm->pid) {
			tsync_complain("VM %llu has exited, and is trusted no longer", vm->pid);
			vm->pid = 0;
		}
	}
}
