// SPDX-License-Identifier: GPL-2.0
/* tsync-record: `tsync record` and `tsync snapshot` alone, as one static program. */
#include <string.h>

#include "recorder.h"

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "snapshot"))
		return tsync_snapshot_main(argc - 1, argv + 1);
	if (argc > 1 && !strcmp(argv[1], "record"))
		return tsync_record_main(argc - 1, argv + 1);
	return tsync_record_main(argc, argv);
}
