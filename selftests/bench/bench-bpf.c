// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: bench-bpf COMMAND...
 *
 * Runs the command under about the cheapest eBPF recorder there can be, then prints the events and
 * bytes recorded. For each sched_switch and sched_waking it puts the time and the task's address
 * into a BPF ring. It reads no pid or name and wakes no reader, all of which flatters eBPF.
 */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RING_BYTES (32 << 20)
#define EVENT_BYTES 16

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	int fd = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (fd < 0)
		err(1, "bpf command %d", command);
	return fd;
}

static void attach(const char *tracepoint, int task_argument, int ring)
{
	/* Opcode, destination, source, offset, immediate. */
	const struct bpf_insn code[] = {
		/* r6 = the task */
		{ BPF_LDX | BPF_MEM | BPF_DW, 6, 1, task_argument * 8, 0 },
		/* r7 = bpf_ringbuf_reserve(ring, EVENT_BYTES, 0), or return */
		{ BPF_LD | BPF_IMM | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, ring },
		{ 0, 0, 0, 0, 0 },
		{ BPF_ALU64 | BPF_MOV, 2, 0, 0, EVENT_BYTES },
		{ BPF_ALU64 | BPF_MOV, 3, 0, 0, 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ringbuf_reserve },
		{ BPF_JMP | BPF_JEQ, 0, 0, 7, 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_X, 7, 0, 0, 0 },
		/* r7[0] = bpf_ktime_get_ns(); r7[1] = r6 */
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ktime_get_ns },
		{ BPF_STX | BPF_MEM | BPF_DW, 7, 0, 0, 0 },
		{ BPF_STX | BPF_MEM | BPF_DW, 7, 6, 8, 0 },
		/* bpf_ringbuf_submit(r7, BPF_RB_NO_WAKEUP) */
		{ BPF_ALU64 | BPF_MOV | BPF_X, 1, 7, 0, 0 },
		{ BPF_ALU64 | BPF_MOV, 2, 0, 0, BPF_RB_NO_WAKEUP },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_ringbuf_submit },
		/* return 0 */
		{ BPF_ALU64 | BPF_MOV, 0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	/* Static, because the kernel wants the rest of each union to be zero. */
	static union bpf_attr load, link;

	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof(code) / sizeof(code[0]);
	load.license = (uintptr_t) "GPL";
	link.raw_tracepoint.name = (uintptr_t)tracepoint;
	link.raw_tracepoint.prog_fd = bpf(BPF_PROG_LOAD, &load);
	bpf(BPF_RAW_TRACEPOINT_OPEN, &link);
}

int main(int argc, char **argv)
{
	static union bpf_attr map = { .map_type = BPF_MAP_TYPE_RINGBUF, .max_entries = RING_BYTES };
	const unsigned long record_bytes = BPF_RINGBUF_HDR_SZ + EVENT_BYTES;
	const unsigned long *produced;
	int ring, status;

	if (argc < 2)
		errx(2, "usage: bench-bpf COMMAND...");
	ring = bpf(BPF_MAP_CREATE, &map);
	produced = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, ring, getpagesize());
	if (produced == MAP_FAILED)
		err(1, "mapping the ring");
	attach("sched_switch", 2, ring);
	attach("sched_waking", 0, ring);

	if (!fork()) {
		execvp(argv[1], argv + 1);
		err(127, "%s", argv[1]);
	}
	if (wait(&status) < 0 || status)
		errx(1, "%s failed", argv[1]);
	if (*produced + record_bytes >= RING_BYTES)
		errx(1, "the ring was too small");
	printf("%lu %lu\n", *produced / record_bytes, *produced);
	return 0;
}
