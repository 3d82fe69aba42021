// SPDX-License-Identifier: GPL-2.0
/* The history of snapshot --on-trigger, on random streams, against the library's reading of them. */
#include "user/lib/clocks/open.h"
#include "user/lib/timeline/timeline.h"
#include "support/random.h"
#include "support/synth.h"

/* The native tests link only the library. */
#include "user/record/history.c"
#include "user/record/records.c"
#include "user/record/size.c"
#include "user/record/usage.c"

#include "kselftest_harness.h"

#define CPUS 3
#define SWEEPS 200
#define SWEEP_NS (100 * NSEC_PER_MSEC)
#define LIMIT (256 * 1024)

static struct tsync_history history = { .limit = LIMIT, .generation_blocks = 1 };

/* CPU 0 is busy, CPU 1 quiet and CPU 2 silent. Now and then the reader is lapped. */
static void write_stream(u64 seed)
{
	struct synth *synth = synth_open("all.tsync", "box", CPUS, NSEC_PER_SEC, false, 1);
	s64 ns = SWEEP_NS;

	for (unsigned int cpu = 0; cpu < CPUS; cpu++)
		synth_start(synth, cpu, ns, ns);
	for (unsigned int sweep = 1; sweep <= SWEEPS; sweep++) {
		synth->stalled = random_between(&seed, 0, 19) == 0;
		for (u64 left = synth->stalled ? 20000 : random_between(&seed, 0, 2000); left;
		     left--) {
			unsigned int cpu = random_between(&seed, 0, 99) == 0;

			ns += 1000;
			if (left % 3 == 0)
				synth_emit(synth, cpu, ns, TSYNC_EV_MIGRATE, left, 1, 0);
			else if (left % 3 == 1)
				synth_emit(synth, cpu, ns, TSYNC_EV_TIMER_EXIT);
			else
				synth_emit_text(synth, cpu, ns, TSYNC_EV_MARK, "mark", 1);
		}
		ns = (sweep + 1) * SWEEP_NS;
		synth->stalled = false;
		synth_clock(synth, 0, ns, ns);
		synth_clock(synth, 1, ns, ns);
		synth_sweep(synth, ns);
	}
	synth_close(synth, ns);
}

/* Returns the most memory that the history took. */
static u64 follow_stream(void)
{
	FILE *file = fopen("all.tsync", "r");
	u8 bytes[TSYNC_PIECE_MAX];
	struct tsync_piece *piece = (void *)bytes;
	u64 most = 0;

	while (fread(piece, sizeof(*piece), 1, file) &&
	       fread(piece->payload, __le32_to_cpu(piece->length), 1, file)) {
		if (piece->kind == TSYNC_PIECE_WATERMARK)
			memcpy(&history.now_ns, piece->payload, sizeof(history.now_ns));
		else if (!tsync_history_add(&history, piece))
			abort();
		most = MAX(most, history.size);
	}
	fclose(file);
	return most;
}

struct reading {
	u64 marks, lost;
	size_t cpus;
};

static struct reading read_from(const char *path, s64 from_ns)
{
	struct tsync_trace *trace = tsync_trace_open(&path, 1, TSYNC_DEFAULT_METHODS);
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_MAIN);
	struct reading reading = { .cpus = trace->machines.at[0]->cpus.n };
	const struct tsync_event *event;

	while ((event = tsync_timeline_next(timeline)))
		reading.marks += event->type == TSYNC_EV_MARK && event->ns > from_ns;
	tsync_for_each_ptr(cpu, &trace->machines.at[0]->cpus)
		reading.lost += cpu->tally.lost;
	tsync_timeline_close(timeline);
	tsync_trace_close(trace);
	return reading;
}

static int write_piece(void *file, const struct tsync_piece *piece)
{
	return fwrite(piece, tsync_piece_size(piece), 1, file) != 1;
}

TEST(windows_hold_all_that_the_stream_held)
{
	write_stream(1);
	EXPECT_LT(follow_stream(), LIMIT + 2 * TSYNC_PIECE_MAX);
	EXPECT_GT(history.lost, 0);
	EXPECT_EQ(history.lost, read_from("all.tsync", 0).lost);

	for (s64 reach_ns = 0; reach_ns < SWEEPS * SWEEP_NS; reach_ns = 2 * reach_ns + SWEEP_NS) {
		struct tsync_window window = tsync_history_window(&history,
								  history.now_ns - reach_ns);
		s64 whole_ns = MAX(window.start_ns, history.kept_since_ns + SWEEP_NS);
		struct reading saved;
		FILE *file = fopen("window.tsync", "w");

		ASSERT_EQ(tsync_history_write(&history, &window, write_piece, file), 0);
		EXPECT_EQ((u64)ftell(file), window.size);
		fclose(file);
		saved = read_from("window.tsync", whole_ns > window.start_ns ? whole_ns : 0);
		EXPECT_LE(window.start_ns, MAX(history.now_ns - reach_ns, 0));
		EXPECT_EQ(saved.marks, read_from("all.tsync", whole_ns).marks);
		EXPECT_EQ(saved.cpus, CPUS);
	}
	tsync_history_free(&history);
	EXPECT_EQ(history.size, 0);
}

TEST(sizes_as_people_type_them)
{
	static const struct {
		const char *text;
		unsigned long long bytes;
	} sizes[] = {
		{ "512", 512 },
		{ "16M", 16 << 20 },
		{ " 16 mb\r\n", 16 << 20 },
		{ "1.5KiB", 1536 },
		{ "2t", 2ULL << 40 },
		{ "" },
		{ "0" },
		{ "-1" },
		{ "1e3" },
		{ "nan" },
		{ "0x10" },
		{ "16Mx" },
		{ "16 M B" },
		{ "99999999999999T" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		unsigned long long bytes = 0;

		EXPECT_EQ(tsync_parse_size(sizes[i].text, &bytes), sizes[i].bytes ? 0 : -1);
		EXPECT_EQ(bytes, sizes[i].bytes);
	}
}

TEST_HARNESS_MAIN
