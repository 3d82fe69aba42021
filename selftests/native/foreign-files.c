// SPDX-License-Identifier: GPL-2.0
/* export and correlate as commands: what they write, what they refuse, and what they leave alone. */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <time.h>

#include "support/profiled.h"

#include "kselftest_harness.h"

#define BOTH " host.tsync guest.tsync"
#define ORACLE "$TOP/selftests/oracle/foreign.py "

static bool sh(const char *command)
{
	return !system(command);
}

/* It exits with @status and says @reason, and every file is as it was. */
static bool refuses(const char *arguments, int status, const char *reason)
{
	char command[1024];

	snprintf(command, sizeof(command),
		 "before=$(md5sum *); said=$(tsync %s 2>&1); status=$?;"
		 "[ $status = %d ] && [ \"$before\" = \"$(md5sum *)\" ] &&"
		 "echo \"$said\" | grep -qF -- '%s' || { echo \"# $status: $said\"; false; }",
		 arguments, status, reason);
	return sh(command);
}

static void append_record(const char *path, u32 type, u32 word)
{
	FILE *file = fopen(path, "a");

	fwrite(&(struct perf_event_header){ type, 0, 16 }, 8, 1, file);
	fwrite((u32[]){ word, 0 }, 8, 1, file);
	fclose(file);
}

FIXTURE(files)
{
	struct profiled world;
};

FIXTURE_SETUP(files)
{
	char directory[] = "case.XXXXXX";

	ASSERT_EQ(0, chdir(mkdtemp(directory)));
	self->world = (struct profiled){ .seed = 1 };
	profiled_start(&self->world);
	profiled_live(&self->world, 300 * NSEC_PER_MSEC);
}

FIXTURE_TEARDOWN(files)
{
	free(self->world.data);
}

static void end(struct profiled *world)
{
	profiled_end(world);
	profiled_save(world, "file.data", false, PROFILED_PLAIN, -1);
	profiled_save(world, "pipe.data", true, PROFILED_ZSTD, CLOCK_MONOTONIC_RAW);
}

TEST_F(files, dry_run_in_place_and_output_agree)
{
	end(&self->world);
	EXPECT_TRUE(
		refuses("correlate --dry-run -i file.data" BOTH, 0, "moved by 500.000000000 to"));
	EXPECT_TRUE(sh("tsync correlate -i file.data -o out.data" BOTH " >log &&"
		       "[ $(stat -c %a out.data) = 600 ] && cp file.data before.data &&"
		       "chmod 640 file.data && ln file.data old-inode && ln -s file.data link &&"
		       "tsync correlate --in-place -i link" BOTH " >log && [ -L link ] &&"
		       "cmp file.data out.data && cmp old-inode before.data &&"
		       "[ $(stat -c %a file.data) = 640 ]"));
	EXPECT_TRUE(refuses("correlate --in-place -i file.data" BOTH, 1, "corrected already"));
	EXPECT_TRUE(sh("tsync correlate --in-place -i pipe.data" BOTH " >log"));
	EXPECT_TRUE(refuses("correlate --in-place -i pipe.data" BOTH, 1, "corrected already"));
}

TEST_F(files, what_cannot_be_corrected_is_refused_with_its_reason)
{
	static const char *const cases[][2] = {
		{ "-i early.data" BOTH, "do not cover" },
		{ "-i shifted.data" BOTH, "outside the runs" },
		{ "-i tai.data" BOTH, "does not sample" },
		{ "-i cut.data" BOTH, "cut short" },
		{ "-i spe.data" BOTH, "hardware trace" },
		{ "-i other.data" BOTH, "was recorded on ghost" },
		{ "-i exported-guest.dat" BOTH, "corrected already" },
		{ "-i dated.dat" BOTH, "--date" },
		{ "-i uptime.dat" BOTH, "does not sample" },
		{ "-i log" BOTH, "neither" },
		{ "-i ." BOTH, "directory" },
		{ "-i missing" BOTH, "No such file" },
		{ "-i file.data --machine host" BOTH, "host is not a guest" },
		{ "-i file.data host.tsync", "both the host and the guest" },
	};
	char arguments[256];

	end(&self->world);
	profiled_save(&self->world, "tai.data", false, PROFILED_PLAIN, CLOCK_TAI);
	((struct profiled_sample *)self->world.data)[1].time -= NSEC_PER_SEC;
	profiled_save(&self->world, "early.data", false, PROFILED_PLAIN, -1);
	((struct profiled_sample *)self->world.data)[1].time += NSEC_PER_SEC;
	for (size_t i = 0; i < 100; i++)
		((struct profiled_sample *)self->world.data)[i].time += 300 * NSEC_PER_USEC;
	profiled_save(&self->world, "shifted.data", false, PROFILED_PLAIN, -1);
	ASSERT_TRUE(
		sh("head -c -3 pipe.data >cut.data && cp pipe.data spe.data &&"
		   "sed s/guest/ghost/ file.data >other.data &&"
		   "tsync export --format trace.dat -o exported.dat" BOTH " >log &&"
		   "tsync export --format trace.dat -o own.dat guest.tsync >log &&"
		   "sed -i 's/are host time/are true time/' own.dat &&"
		   "sed 's/.mono_raw./[uptime]  /' own.dat >uptime.dat &&"
		   "LC_ALL=C sed 's/options  \\x00\\x02/options  \\x00\\x01/' own.dat >dated.dat"));
	append_record("spe.data", 70, 4);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(arguments, sizeof(arguments), "correlate --in-place %s", cases[i][0]);
		EXPECT_TRUE(refuses(arguments, 1, cases[i][1])) TH_LOG("%s", arguments);
	}
	EXPECT_TRUE(refuses("correlate -i file.data -o ./file.data" BOTH, 2, "use --in-place"));
	EXPECT_TRUE(refuses("correlate -i pipe.data -o -" BOTH, 1, "regular file"));
	EXPECT_TRUE(refuses("correlate -i file.data" BOTH, 2, "choose one of"));
	EXPECT_TRUE(refuses("correlate -i file.data -o guest.tsync" BOTH, 1, "not overwritten"));
	EXPECT_TRUE(refuses("correlate --dry-run -i other.data --machine Guest" BOTH, 0, "moved"));
	EXPECT_TRUE(sh("! tsync correlate --force -i shifted.data -o forced.data" BOTH
		       " >log 2>&1 && [ -s forced.data ]"));
}

TEST_F(files, intel_pt_gets_the_command_or_the_offsets)
{
	profiled_step(&self->world, 0, 8, false);
	profiled_step(&self->world, 1, 8, false);
	profiled_live(&self->world, 300 * NSEC_PER_MSEC);
	end(&self->world);
	self->world.size = 0;
	profiled_save(&self->world, "it's.data", true, PROFILED_PLAIN, -1);
	append_record("it's.data", 70, 1);
	EXPECT_TRUE(refuses("correlate -o out -i it*.data host.tsync", 1,
			    "0xffffff0000000010 for vCPU 1 of process 100"));
	EXPECT_TRUE(refuses("correlate -o out -i it*.data --to +0.2 host.tsync", 0,
			    " --vm-time-correlation=0xffffff0000000000 --force"));
	EXPECT_TRUE(
		sh("tsync correlate --dry-run -i it*.data --from +0.4 host.tsync 2>log >command &&"
		   "[ \"$(bash -c 'perf() { printf %s, \"$@\"; }; . ./command')\" = "
		   "\"inject,-i,it's.data,--vm-time-correlation=dry-run 0xffffff0000000010,\" ]"));
}

TEST_F(files, trace_cmd_reads_an_export_with_losses_and_hostile_text)
{
	static const char hostile[] = "\033[2J\n\377/..%s";
	struct profiled *world = &self->world;
	char longest[TSYNC_MAX_TEXT + 1] = "";
	u64 counter;

	synth_sweep(world->host, world->ns);
	world->host->stalled = true;
	profiled_live(world, 3 * NSEC_PER_SEC);
	world->host->stalled = false;
	counter = world->host->cpus[0].rings->last;
	memset(longest, '\1', TSYNC_MAX_TEXT);
	synth_task(world->host, 0, counter, 77, hostile);
	synth_task(world->host, 0, counter, 78, "");
	synth_emit(world->host, 0, counter, TSYNC_EV_SWITCH, 77);
	synth_emit_text(world->host, 0, counter, TSYNC_EV_MARK, hostile, 77);
	synth_emit_text(world->host, 0, counter, TSYNC_EV_MARK, longest, 77);
	profiled_pause(world, 300 * NSEC_PER_MSEC);
	end(world);
	EXPECT_TRUE(sh(ORACLE "same_as_dump" BOTH " >log"));
	EXPECT_TRUE(sh(
		"trace-cmd report export.dat >log && grep -q 'CPU:0 .[0-9]* EVENTS DROPPED' log &&"
		"grep -qF '\\x1b[2J\\x0a' log && ! LC_ALL=C grep -q '[^ -~]' log"));
	EXPECT_TRUE(sh(ORACLE "same_as_dump --from +0.1 --to +0.2" BOTH " >log"));
}

TEST_F(files, a_failed_export_leaves_no_file)
{
	end(&self->world);
	EXPECT_TRUE(refuses("export --format perfetto -o" BOTH, 1, "not overwritten"));
	EXPECT_TRUE(refuses("export --format perfetto -o /dev/full" BOTH, 1, "No space left"));
	EXPECT_TRUE(refuses("export --format trace.dat -o /dev/null" BOTH, 1, "regular file"));
	EXPECT_TRUE(refuses("export --format trace.dat -o - host.tsync", 1, "to a pipe"));
	EXPECT_TRUE(refuses("export --format ctf -o out" BOTH, 2, "perfetto or trace.dat"));
	EXPECT_TRUE(refuses("export -o out" BOTH, 2, "choose --format"));
	EXPECT_TRUE(
		sh("echo old >old.dat; before=$(md5sum *);"
		   "! (ulimit -c 0; ulimit -f 8; tsync export --format trace.dat -o old.dat" BOTH
		   "; exit) 2>/dev/null && [ \"$before\" = \"$(md5sum *)\" ]"));
	EXPECT_TRUE(sh("tsync export --format Perfetto -o file" BOTH " >log &&"
		       "tsync export --format perfetto -o -" BOTH " | cmp - file"));
}

TEST_HARNESS_MAIN
