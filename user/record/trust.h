/* SPDX-License-Identifier: GPL-2.0 */
/* Which guests' triggers a host acts on. Any process in any guest can send one. */
#ifndef TSYNC_TRUST_H
#define TSYNC_TRUST_H

#include <stdbool.h>

#define TSYNC_MAX_TRUSTED 256

struct tsync_trusted_vm {
	unsigned long long pid; /* 0 once it is gone */
	int proc_fd; /* unlike the pid, this cannot come to mean another process */
	bool exited;
	bool warned; /* since its last trigger that counted */
	long long next_ns; /* when its triggers count again */
};

struct tsync_trust {
	long long interval_ns;
	bool warned; /* of a VM that is not trusted */
	unsigned int n;
	struct tsync_trusted_vm vms[TSYNC_MAX_TRUSTED];
};

/* Takes any thread of the VM's process. Returns an exit status, and has complained. */
int tsync_trust_add(struct tsync_trust *trust, unsigned long long pid);
bool tsync_trust_accepts(struct tsync_trust *trust, unsigned long long pid, long long now_ns);
/* Call it after each sweep. A VM that has exited is trusted for one more. */
void tsync_trust_expire(struct tsync_trust *trust);

#endif
