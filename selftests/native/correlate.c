// SPDX-License-Identifier: GPL-2.0
/* correlate against known true times, and against files that are damaged in every way. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <time.h>

#include "user/correlate/correlate.h"
#include "user/export/export.h"
#include "user/lib/clocks/open.h"
#include "user/lib/timeline/timeline.h"
#include "support/profiled.h"
#include "support/random.h"

#include "kselftest_harness.h"

#define MS NSEC_PER_MSEC

struct result {
	int err;
	u64 samples, wrong, ambiguous; /* wrong: further from the truth than the stated error */
	s64 error_ns, ambiguity_ns, worst_ns;
};

static struct tsync_trace *open_trace(unsigned int methods)
{
	static const char *const paths[] = { "host.tsync", "guest.tsync" };
	struct tsync_trace *trace = tsync_trace_open(paths, 2, methods ?: TSYNC_DEFAULT_METHODS);
	struct tsync_timeline *timeline = trace ? tsync_timeline_open(trace, TSYNC_WALK_MAIN) :
						  NULL;
	const struct tsync_event *event;

	if (!timeline)
		return NULL;
	tsync_presence_begin(trace);
	while ((event = tsync_timeline_next(timeline)))
		tsync_presence_take(event);
	tsync_timeline_close(timeline);
	return trace;
}

static void close_trace(struct tsync_trace *trace)
{
	tsync_presence_free(trace);
	tsync_trace_close(trace);
}

static struct result convert(struct tsync_trace *trace, const char *input, const char *output)
{
	struct tsync_retimer retimer = { trace };
	struct tsync_foreign foreign = { open(input, O_RDONLY), .retimer = &retimer,
					 .sink = tsync_sink_open(output) };
	struct result result = { 0 };

	foreign.size = lseek(foreign.fd, 0, SEEK_END);
	result.err = tsync_correlate(&foreign)			   ?:
			     tsync_retime_verdict(&retimer, false) ?:
								     tsync_sink_commit(foreign.sink);
	for (size_t clock = 0; !result.err && clock < TSYNC_NR_CLOCKS; clock++) {
		for (size_t cpu = 0; retimer.maps[clock] && cpu < PROFILED_CPUS; cpu++) {
			struct tsync_correction *done =
				&retimer.maps[clock]->tracks[cpu].correction;

			result.ambiguous += done->ambiguous.events;
			result.ambiguity_ns = MAX(result.ambiguity_ns, done->ambiguous.ns);
			result.error_ns = MAX(result.error_ns, done->error_ns);
		}
	}
	tsync_sink_close(foreign.sink);
	tsync_retimer_free(&retimer);
	close(foreign.fd);
	return result;
}

/* Ends the world, and compares each corrected sample with the truth that it carries. */
static struct result judge(struct profiled *world, unsigned int methods)
{
	struct profiled_sample sample;
	struct tsync_trace *trace;
	struct result result;
	FILE *file;

	profiled_end(world);
	profiled_save(world, "perf.data", true, random_next(&world->seed) % 3,
		      world->seed % 2 ? CLOCK_MONOTONIC : -1);
	free(world->data);
	trace = open_trace(methods);
	result = convert(trace, "perf.data", "out.data");
	close_trace(trace);
	file = result.err ? NULL : fopen("out.data", "r");
	for (long at = 16;
	     file && !fseek(file, at, SEEK_SET) && fread(&sample, sizeof(sample), 1, file);
	     at += sample.size) {
		s64 miss_ns = llabs((s64)(sample.time - sample.true_ns));

		if (sample.type != PERF_RECORD_SAMPLE)
			continue;
		result.samples++;
		result.wrong += miss_ns > result.error_ns;
		result.worst_ns = MAX(result.worst_ns, miss_ns);
	}
	if (file)
		fclose(file);
	return result;
}

#define ASSERT_OWNED_UP(world, result, round)                                               \
	do {                                                                                \
		ASSERT_EQ(0, (result).err) TH_LOG("round %d: %s", round, tsync_error());    \
		ASSERT_EQ((world).samples, (result).samples);                               \
		ASSERT_LE((result).wrong, (result).ambiguous) TH_LOG("round %d", round);    \
		ASSERT_LE((result).worst_ns, 2 * (result).error_ns + (result).ambiguity_ns) \
		TH_LOG("round %d", round);                                                  \
	} while (0)

/* From 16 us to a second. */
static s64 any_size(struct profiled *world)
{
	s64 size = (s64)random_between(&world->seed, 1000, 2000);

	return size << random_between(&world->seed, 4, 19);
}

static void begin(struct profiled *world)
{
	profiled_start(world);
	profiled_live(world, (s64)random_between(&world->seed, 800, 1050) * MS);
}

TEST(steps_of_one_vcpu_s_counter_are_followed)
{
	for (int round = 0; round < 24; round++) {
		struct profiled world = { .seed = round, .without_cpu = round % 2 };
		bool back = round / 2 % 2, clock_too = round / 4 % 3;
		struct result result;

		begin(&world);
		profiled_step(&world, 1, any_size(&world) * (back ? -1 : 1), clock_too);
		profiled_live(&world, 1200 * MS);
		result = judge(&world, 0);
		ASSERT_OWNED_UP(world, result, round);
		ASSERT_GT(100, result.error_ns);
		ASSERT_GT(world.samples / 100, result.ambiguous) TH_LOG("round %d", round);
		if (!world.without_cpu && !back)
			ASSERT_EQ(0, result.ambiguous) TH_LOG("round %d", round);
	}
}

TEST(a_clock_that_jumps_by_itself_is_followed_or_owned_up_to)
{
	for (int round = 0; round < 12; round++) {
		struct profiled world = { .seed = round, .without_cpu = round % 2 };
		struct result result;
		s64 jump_ns;

		begin(&world);
		jump_ns = any_size(&world) * (round / 2 % 2 ? -1 : 1);
		world.ahead_ns[0] += jump_ns;
		world.ahead_ns[1] += jump_ns;
		profiled_live(&world, 1200 * MS);
		result = judge(&world, 0);
		ASSERT_OWNED_UP(world, result, round);
		ASSERT_GT(world.samples / 8, result.ambiguous) TH_LOG("round %d", round);
	}
}

TEST(a_pause_misplaces_nothing)
{
	for (int round = 0; round < 4; round++) {
		struct profiled world = { .seed = round, .without_cpu = round % 2 };
		struct result result;

		begin(&world);
		profiled_pause(&world, 110 * MS << 2 * round);
		profiled_live(&world, 600 * MS);
		result = judge(&world, 0);
		ASSERT_OWNED_UP(world, result, round);
		ASSERT_EQ(0, result.wrong);
	}
}

TEST(a_slew_is_followed_or_owned_up_to)
{
	for (int round = 0; round < 4; round++) {
		struct profiled world = { .seed = round };
		struct result result;

		begin(&world);
		world.slew = (double[]){ 5e-4, -5e-4, 0.08, 2e-5 }[round];
		profiled_live(&world, 1200 * MS);
		result = judge(&world, 0);
		ASSERT_OWNED_UP(world, result, round);
	}
}

TEST(the_bracket_method_gives_its_error)
{
	struct profiled world = { .seed = 7 };
	struct result result;

	begin(&world);
	result = judge(&world, 1U << TSYNC_BRACKET);
	ASSERT_OWNED_UP(world, result, 0);
	EXPECT_EQ(0, result.wrong);
	EXPECT_GT(10000, result.error_ns);
}

/* Most of the structure is at either end. */
static void damage(u8 *data, size_t *size, u64 *seed)
{
	static const u64 values[] = {
		0, 1, 7, 8, 0xff, 0xffff, INT32_MAX, UINT32_MAX, INT64_MAX, -1
	};

	for (u64 n = random_between(seed, 1, 3); n; n--) {
		size_t near = random_next(seed) % MIN(*size - 8, 300);
		size_t at = (size_t[]){ near, *size - 8 - near,
					random_next(seed) % (*size - 8) }[random_next(seed) % 3];

		if (random_next(seed) % 2)
			data[at] ^= 1 << random_next(seed) % 8;
		else
			memcpy(data + at, &values[random_next(seed) % ARRAY_SIZE(values)],
			       1 << random_next(seed) % 4);
	}
	if (random_next(seed) % 8 == 0)
		*size = random_next(seed) % *size;
}

TEST(damaged_files_are_converted_or_refused)
{
	static const char *const paths[] = { "file.data", "pipe.data", "6.dat", "7.dat",
					     "zstd.dat" };
	int rounds = atoi(getenv("ROUNDS") ?: "300");
	struct profiled world = { .seed = 3 };
	static u8 data[1 << 20];
	struct tsync_trace *trace;

	profiled_start(&world);
	profiled_live(&world, 20 * MS);
	profiled_end(&world);
	profiled_save(&world, "file.data", false, PROFILED_PLAIN, CLOCK_BOOTTIME);
	profiled_save(&world, "pipe.data", true, PROFILED_ZSTD2, -1);
	free(world.data);
	/* The guest's own export is on its own clock, once it no longer says otherwise. */
	ASSERT_EQ(
		0,
		system("tsync export --format trace.dat -o own.dat guest.tsync >log &&"
		       "sed 's/are host time/are true time/' own.dat >6.dat &&"
		       "trace-cmd convert --file-version 7 --compression none -i 6.dat -o 7.dat >log 2>&1 &&"
		       "trace-cmd convert --file-version 7 --compression zstd -i 6.dat -o zstd.dat >log 2>&1"));
	trace = open_trace(0);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		int refused = 0;

		ASSERT_EQ(0, convert(trace, paths[i], NULL).err)
		TH_LOG("%s: %s", paths[i], tsync_error());
		for (int round = 0; round < rounds; round++) {
			FILE *file = fopen(paths[i], "r");
			size_t size = fread(data, 1, sizeof(data), file);

			damage(data, &size, &world.seed);
			fwrite(data, 1, size, freopen("damaged", "w", file));
			fclose(file);
			refused += !!convert(trace, "damaged", NULL).err;
		}
		EXPECT_LT(rounds / 10, refused);
	}
	close_trace(trace);
}

static u64 any_value(u64 *seed)
{
	return random_next(seed) >> (u8[]){ 0, 1, 32, 56, 60, 62, 63 }[random_next(seed) % 7];
}

/* Any fields and text, in any type but those that say whose guest this is. */
static void forge(struct synth *synth, u64 *seed)
{
	static const char *const texts[] = { "", "B|1|\377", "E", "C|1|x|1e308", "\033\n" };
	const char *text = texts[random_next(seed) % ARRAY_SIZE(texts)];
	unsigned int cpu = random_next(seed) % PROFILED_CPUS, n = TSYNC_MAX_FIELDS;
	u64 fields[TSYNC_MAX_FIELDS];
	u8 type;

	do
		type = random_next(seed) % TSYNC_FIRST_RESERVED;
	while (!tsync_type_info(type) || type == TSYNC_EV_MACHINE ||
	       (type >= TSYNC_EV_BEACON && type <= TSYNC_EV_BEACON_DONE));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = any_value(seed);
	if (type < TSYNC_FIRST_SIZED) {
		text = "";
		for (n = 0; tsync_type_info(type)->fields[n].name;)
			n++;
		n -= type == TSYNC_EV_SWITCH; /* its state is in its type */
	}
	synth_write(synth, cpu, synth->cpus[cpu].rings->last + 1, type, fields, n, text,
		    strlen(text));
}

static int walk(struct tsync_export *export, int (*begin)(struct tsync_export *export),
		int (*take)(struct tsync_export *export, const struct tsync_event *event),
		int (*end)(struct tsync_export *export))
{
	struct tsync_timeline *timeline = tsync_timeline_open(export->trace, TSYNC_WALK_ALL);
	const struct tsync_event *event;
	int err = begin(export);

	while (!err && (event = tsync_timeline_next(timeline)))
		err = take(export, event);
	err = err ?: end(export);
	tsync_timeline_close(timeline);
	return err;
}

static int export_as(struct tsync_trace *trace, const struct tsync_format *format)
{
	struct tsync_export export = { trace, "out", TSYNC_MIN_NS, TSYNC_MAX_NS,
				       tsync_symbols_open(trace) };
	int err = 0;

	if (format->survey)
		err = walk(&export, format->begin_survey, format->survey, format->end_survey);
	err = err ?: walk(&export, format->begin, format->write, format->end);
	format->free(&export);
	tsync_for_each_ptr(sink, &export.sinks)
		tsync_sink_close(sink);
	free(export.sinks.at);
	tsync_symbols_close(export.symbols);
	return err;
}

TEST(forged_recordings_are_exported_and_used_without_harm)
{
	for (int round = 0; round < atoi(getenv("ROUNDS") ?: "40"); round++) {
		struct profiled world = { .seed = round, .without_cpu = round % 2 };
		struct tsync_trace *trace;

		profiled_start(&world);
		for (int i = 0; i < 300; i++) {
			profiled_live(&world, 1);
			forge(i % 2 ? world.host : world.guest, &world.seed);
		}
		profiled_end(&world);
		profiled_save(&world, "perf.data", true, PROFILED_PLAIN, -1);
		free(world.data);
		trace = open_trace(0);
		ASSERT_NE(NULL, trace) TH_LOG("%s", tsync_error());
		convert(trace, "perf.data", NULL);
		tsync_presence_free(trace);
		ASSERT_EQ(0, export_as(trace, &tsync_dat_format)) TH_LOG("%s", tsync_error());
		ASSERT_EQ(0, export_as(trace, &tsync_perfetto_format)) TH_LOG("%s", tsync_error());
		tsync_trace_close(trace);
	}
}

TEST_HARNESS_MAIN
