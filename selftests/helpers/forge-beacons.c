// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: forge-beacons COUNT [TOKEN]...
 * Sends beacons from an x86 guest's user space: each TOKEN, slowly, then COUNT made-up ones.
 */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static void send_beacon(uint64_t token)
{
#ifdef __x86_64__
	uint32_t eax = 0x4f500000 | (uint16_t)(token >> 32), ecx = token;

	asm volatile("cpuid" : "+a"(eax), "+c"(ecx) : : "ebx", "edx");
#else
	errx(1, "user space cannot send a beacon here");
#endif
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: forge-beacons COUNT [TOKEN]...");
	for (int i = 2; i < argc; i++) {
		send_beacon(strtoull(argv[i], NULL, 0));
		usleep(60000);
	}
	for (long i = atol(argv[1]); i; i--)
		send_beacon(i * 0x9e3779b97f4aULL);
	return 0;
}
