// SPDX-License-Identifier: GPL-2.0
/*
 * Workloads for the benchmarks. Each prints the nanoseconds that it kept the CPU busy, which are
 * instructions under -icount, and how many operations it did.
 *
 *   pipe N          N round trips of a byte between two processes; counts context switches
 *   command ARG...  another program; counts context switches
 *   sleep N         N short sleeps, each one timer and one interrupt
 *   exit N          N exits of a KVM guest that the kernel handles itself (x86)
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void report(uint64_t ns, uint64_t operations)
{
	printf("%" PRIu64 " %" PRIu64 "\n", ns, operations);
}

static uint64_t context_switches(void)
{
	FILE *stat = fopen("/proc/stat", "r");
	char word[32];
	uint64_t count;

	while (stat && fscanf(stat, "%31s", word) == 1) {
		if (!strcmp(word, "ctxt") && fscanf(stat, "%" SCNu64, &count) == 1) {
			fclose(stat);
			return count;
		}
	}
	errx(1, "no ctxt in /proc/stat");
}

static void run_pipe(char **args)
{
	uint64_t switches, start, end;
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) || pipe(back))
		err(1, "pipe");
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			;
		_exit(0);
	}
	switches = context_switches();
	start = now_ns();
	for (long left = atol(args[0]); left > 0; left--)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			err(1, "round trip");
	end = now_ns();
	report(end - start, context_switches() - switches);
}

/* CPU time, since waits for RCU grace periods would add whole ticks to the elapsed time. */
static void run_command(char **args)
{
	uint64_t switches = context_switches();
	struct rusage usage;
	struct timeval cpu;
	int status;

	if (!fork()) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		execvp(args[0], args);
		err(127, "%s", args[0]);
	}
	if (wait3(&status, 0, &usage) < 0 || status)
		errx(1, "%s failed", args[0]);
	timeradd(&usage.ru_utime, &usage.ru_stime, &cpu);
	report(cpu.tv_sec * UINT64_C(1000000000) + cpu.tv_usec * UINT64_C(1000),
	       context_switches() - switches);
}

static volatile unsigned long spins;

static __attribute__((noinline)) void spin(unsigned long until)
{
	while (spins != until)
		spins++;
}

static void *spin_for_ever(void *unused)
{
	spin(0);
	return NULL;
}

/* The least of several tries has no interrupt in it; the division drops the clock's own cost. */
static uint64_t instructions_per_spin(void)
{
	const unsigned long count = 10000;
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < 5; i++) {
		uint64_t start = now_ns(), taken;

		spin(spins + count);
		taken = now_ns() - start;
		if (taken < least)
			least = taken;
	}
	return least / count;
}

/* The sleeps take the same time under any recorder, so count what a spinner did not get. */
static void run_sleep(char **args)
{
	const struct sched_param priority = { .sched_priority = 1 };
	const struct timespec pause = { .tv_nsec = 30000 };
	uint64_t per_spin = instructions_per_spin(), start, elapsed;
	long count = atol(args[0]);
	unsigned long spins_before;
	pthread_t spinner;

	if (pthread_create(&spinner, NULL, spin_for_ever, NULL) ||
	    sched_setscheduler(0, SCHED_FIFO, &priority))
		errx(1, "cannot start the spinner");
	usleep(10000);
	spins_before = spins;
	start = now_ns();
	for (long i = 0; i < count; i++)
		nanosleep(&pause, NULL);
	elapsed = now_ns() - start;
	report(elapsed - (spins - spins_before) * per_spin, count);
}

#ifdef __x86_64__
#include <linux/kvm.h>

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void run_exit(char **args)
{
	/* Real mode: 1: xor %eax, %eax; cpuid; dec %esi; jnz 1b; hlt */
	static const uint8_t code[] = {
		0x66, 0x31, 0xc0, 0x0f, 0xa2, 0x66, 0x4e, 0x75, 0xf7, 0xf4
	};
	static uint8_t memory[4096] __attribute__((aligned(4096)));
	struct kvm_userspace_memory_region region = { .memory_size = sizeof(memory) };
	struct kvm_regs regs = { .rflags = 2, .rsi = atol(args[0]) };
	int kvm = must(open("/dev/kvm", O_RDWR), "/dev/kvm");
	int vm = must(ioctl(kvm, KVM_CREATE_VM, 0), "creating the VM");
	int vcpu = must(ioctl(vm, KVM_CREATE_VCPU, 0), "creating the vCPU");
	struct kvm_sregs segments;
	uint64_t start, end;

	memcpy(memory, code, sizeof(code));
	region.userspace_addr = (uintptr_t)memory;
	must(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region), "setting memory");
	must(ioctl(vcpu, KVM_GET_SREGS, &segments), "getting segments");
	segments.cs.base = 0;
	segments.cs.selector = 0;
	must(ioctl(vcpu, KVM_SET_SREGS, &segments), "setting segments");
	must(ioctl(vcpu, KVM_SET_REGS, &regs), "setting registers");

	start = now_ns();
	must(ioctl(vcpu, KVM_RUN, 0), "running the vCPU");
	end = now_ns();
	must(ioctl(vcpu, KVM_GET_REGS, &regs), "getting registers");
	if (regs.rsi)
		errx(1, "the guest stopped early");
	report(end - start, atol(args[0]));
}
#endif

static const struct {
	const char *name;
	void (*run)(char **args);
} workloads[] = {
	{ "pipe", run_pipe },
	{ "command", run_command },
	{ "sleep", run_sleep },
#ifdef __x86_64__
	{ "exit", run_exit },
#endif
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 2 && i < sizeof(workloads) / sizeof(workloads[0]); i++) {
		if (!strcmp(argv[1], workloads[i].name)) {
			workloads[i].run(argv + 2);
			return 0;
		}
	}
	errx(2, "usage: bench-load pipe N | command ARG... | sleep N | exit N");
}
