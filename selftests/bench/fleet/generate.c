// SPDX-License-Identifier: GPL-2.0
/* Writes a fleet's recordings in the current directory, and prints how many events they hold. */
#include <err.h>
#include <stdlib.h>

#include "../../native/support/fleet.h"

int main(int argc, char **argv)
{
	struct fleet fleet = { 0 };

	if (argc != 6)
		errx(2, "usage: generate EVENTS CPUS GUESTS VCPUS_PER_GUEST SEED");
	fleet.events = strtoull(argv[1], NULL, 10);
	fleet.cpus = strtoul(argv[2], NULL, 10);
	fleet.guests = strtoul(argv[3], NULL, 10);
	fleet.vcpus_per_guest = strtoul(argv[4], NULL, 10);
	fleet.seed = strtoull(argv[5], NULL, 10);
	if (!fleet.cpus || !fleet.vcpus_per_guest ||
	    fleet.guests * fleet.vcpus_per_guest > 2 * fleet.cpus)
		errx(2, "it takes a CPU for every two vCPUs");
	fleet_generate(&fleet);
	printf("%llu\n", fleet.events);
	free(fleet.truths);
	return 0;
}
