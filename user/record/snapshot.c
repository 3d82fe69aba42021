// SPDX-License-Identifier: GPL-2.0
/* tsync snapshot */
#include <getopt.h>

#include "input.h"
#include "output.h"
#include "recorder.h"

static const char help[] = "Usage: tsync snapshot [-o FILE]\n"
			   "Saves what the rings hold now. Recording goes on.\n"
			   "\n"
			   "  -o, --output FILE  where to (" TSYNC_DEFAULT_OUTPUT
			   "); - is standard output\n"
			   "\n"
			   "Example: tsync snapshot -o host.tsync\n";

static int copy_first_sweep(struct tsync_input *input, struct tsync_output *output)
{
	enum tsync_input_status status;
	struct tsync_piece *piece;

	while ((status = tsync_input_next(input, &piece)) < TSYNC_INPUT_END) {
		if (status == TSYNC_INPUT_AGAIN)
			continue;
		if (tsync_output_write(output, piece))
			return -1;
		if (piece->kind == TSYNC_PIECE_WATERMARK)
			return 0;
	}
	if (status == TSYNC_INPUT_END)
		tsync_complain("the module was unloaded: %s is incomplete", output->path);
	return -1;
}

int tsync_snapshot_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static struct tsync_output output;
	static struct tsync_input input;
	const char *path = TSYNC_DEFAULT_OUTPUT;
	int key, err;

	while ((key = getopt_long(argc, argv, ":o:h", options, NULL)) != -1) {
		if (key == 'h')
			return fputs(help, stdout) < 0;
		if (key != 'o')
			return tsync_bad_option("snapshot", key, argv);
		path = optarg;
	}
	if (optind < argc)
		return tsync_usage("snapshot", "unexpected '%s'; name the file with -o",
				   argv[optind]);

	if (tsync_input_open_buffer(&input) || tsync_output_open(&output, path))
		return TSYNC_FAILED;
	err = copy_first_sweep(&input, &output);
	return tsync_output_close(&output) || err ? TSYNC_FAILED : TSYNC_DONE;
}
