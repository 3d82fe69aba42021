// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: profile-load WORKLOAD MILLISECONDS
 * Workloads whose profile is known. Each runs for about that long.
 *
 *   split    three_quarters() takes three times as long as one_quarter()
 *   deep     spins nine frames deep; prints the time taken for a fixed amount of work
 *   library  spends its time in zlib, by way of dlopen()
 *   kernel   reads /dev/zero; prints as deep does
 *   faults   touches fresh pages, from touch_pages(); prints how many
 *   nap      sleeps 10 us at a time
 *   doze     sleeps 100 us at a time
 *   corrupt  spins with its chain of frames looping, or leading to bad addresses
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifdef __arm__
/* Thumb code, the default, has no chain of frames. */
#pragma GCC target("arm")
#define SAVED_FRAME_POINTER (-1)
#else
#define SAVED_FRAME_POINTER 0
#endif

/* Aligned, since an emulator is slower in a loop that crosses a page. */
#define FUNCTION __attribute__((noipa, aligned(256), optimize("no-optimize-sibling-calls")))
#define CALL_NS 250000
#define BUFFER_SIZE (1024 * 1024)

static char buffer[BUFFER_SIZE];
static uint64_t deadline_ns;
static long duration_ms;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* Taking the frame's address gives even a leaf a frame. */
static inline __attribute__((always_inline)) void spin(unsigned long rounds)
{
	while (rounds--)
		asm volatile("" : : "r"(__builtin_frame_address(0)) : "memory");
}

FUNCTION void three_quarters(unsigned long rounds)
{
	spin(rounds);
}

FUNCTION void one_quarter(unsigned long rounds)
{
	spin(rounds);
}

/*
 * By the clock, since an emulator runs equal loops at unequal speeds. A call that takes far
 * longer than the rest was stalled or preempted, and that time was not the function's.
 */
static inline __attribute__((always_inline)) void spend(void (*function)(unsigned long),
							unsigned long rounds, int64_t *owed_ns)
{
	for (uint64_t start = now_ns(), end; *owed_ns > 0; start = end) {
		function(rounds);
		end = now_ns();
		*owed_ns -= end - start < 4 * CALL_NS ? end - start : CALL_NS;
	}
}

/* The best of several tries has no stall in it. */
static unsigned long rounds_per_call(void)
{
	uint64_t least_ns = UINT64_MAX;

	for (int i = 0; i < 5; i++) {
		uint64_t start = now_ns(), ns;

		one_quarter(50000);
		ns = now_ns() - start;
		least_ns = ns < least_ns ? ns : least_ns;
	}
	return UINT64_C(50000) * CALL_NS / least_ns;
}

/* Turns of about 20 ms, uneven so that they keep no step with a timer. */
FUNCTION void run_split(void)
{
	unsigned long rounds = rounds_per_call();
	int64_t owed_ns[2] = { 0 };

	while (now_ns() < deadline_ns) {
		int64_t ns = 4000000 + random() % 2000000;

		owed_ns[0] += 3 * ns;
		owed_ns[1] += ns;
		spend(three_quarters, rounds, &owed_ns[0]);
		spend(one_quarter, rounds, &owed_ns[1]);
	}
}

FUNCTION void level6(unsigned long rounds)
{
	spin(rounds);
}

#define LEVEL(name, callee)                      \
	FUNCTION void name(unsigned long rounds) \
	{                                        \
		callee(rounds);                  \
	}

LEVEL(level5, level6)
LEVEL(level4, level5)
LEVEL(level3, level4)
LEVEL(level2, level3)
LEVEL(level1, level2)

/* With main() and the C library's call of it, that makes nine. */
FUNCTION void run_deep(void)
{
	uint64_t start = now_ns();

	level1(duration_ms * 400000);
	printf("%llu\n", (unsigned long long)(now_ns() - start));
}

FUNCTION void run_kernel(void)
{
	int zero = open("/dev/zero", O_RDONLY);
	uint64_t start = now_ns();

	for (long i = 0; i < duration_ms; i++) {
		if (read(zero, buffer, sizeof(buffer)) < 0)
			err(1, "/dev/zero");
	}
	printf("%llu\n", (unsigned long long)(now_ns() - start));
}

FUNCTION void run_library(void)
{
	unsigned long (*adler32)(unsigned long sum, const void *bytes, size_t size);
	void *zlib = dlopen("libz.so.1", RTLD_NOW);

	adler32 = zlib ? dlsym(zlib, "adler32_z") : NULL;
	if (!adler32)
		errx(1, "%s", dlerror());
	deadline_ns = now_ns() + duration_ms * UINT64_C(1000000);
	while (now_ns() < deadline_ns)
		adler32(1, buffer, sizeof(buffer));
}

FUNCTION void touch_pages(volatile char *memory, size_t page_size)
{
	for (size_t at = 0; at < BUFFER_SIZE; at += page_size)
		memory[at] = 1;
}

FUNCTION void run_faults(void)
{
	char *memory = mmap(NULL, BUFFER_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned long faults = 0;

	if (memory == MAP_FAILED)
		err(1, "mmap");
	for (; now_ns() < deadline_ns; faults += BUFFER_SIZE / getpagesize()) {
		touch_pages(memory, getpagesize());
		madvise(memory, BUFFER_SIZE, MADV_DONTNEED);
	}
	printf("%lu\n", faults);
}

static void keep_sleeping(unsigned int us)
{
	prctl(PR_SET_TIMERSLACK, 1);
	while (now_ns() < deadline_ns)
		usleep(us);
}

FUNCTION void run_nap(void)
{
	keep_sleeping(10);
}

FUNCTION void run_doze(void)
{
	keep_sleeping(100);
}

FUNCTION void break_chain(uintptr_t next)
{
	volatile uintptr_t *saved = (uintptr_t *)__builtin_frame_address(0) + SAVED_FRAME_POINTER;
	uintptr_t real = *saved;

	*saved = next ?: (uintptr_t)__builtin_frame_address(0);
	level6(300000);
	*saved = real;
}

FUNCTION void run_corrupt(void)
{
	uintptr_t junk[512], here = (uintptr_t)junk;
	const uintptr_t targets[] = {
		0, /* itself */
		here, here + 8, here + 1, here + 64 * BUFFER_SIZE, (uintptr_t)buffer,
		16,   -16,	-4096,	  UINTPTR_MAX / 4 * 3 + 4, UINTPTR_MAX - 0x7effffff,
	};

	/* A chain that rises for longer than any depth, with return addresses of every size. */
	for (size_t i = 0; i < 512; i++)
		junk[i] = i % 2 ? (uintptr_t)random() * random() * random() :
				  (uintptr_t)&junk[i + 2];
	for (size_t i = 0; now_ns() < deadline_ns; i++)
		break_chain(targets[i % (sizeof(targets) / sizeof(targets[0]))]);
}

static const struct {
	const char *name;
	void (*run)(void);
} workloads[] = {
	{ "split", run_split },	  { "deep", run_deep },	      { "library", run_library },
	{ "kernel", run_kernel }, { "faults", run_faults },   { "nap", run_nap },
	{ "doze", run_doze },	  { "corrupt", run_corrupt },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(workloads) / sizeof(workloads[0]); i++) {
		if (!strcmp(argv[1], workloads[i].name)) {
			duration_ms = atol(argv[2]);
			deadline_ns = now_ns() + duration_ms * UINT64_C(1000000);
			workloads[i].run();
			return 0;
		}
	}
	errx(2,
	     "usage: profile-load split|deep|library|kernel|faults|nap|doze|corrupt MILLISECONDS");
}
