// SPDX-License-Identifier: GPL-2.0
/* Names and weights of samples. The program that is profiled is this one. */
#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include "user/lib/analysis/profile.h"
#include "user/lib/clocks/open.h"
#include "user/lib/recording/annotation.h"
#include "user/lib/timeline/timeline.h"
#include "support/random.h"
#include "support/synth.h"

#include "kselftest_harness.h"

#define SAMPLE_HZ 1000
#define START_NS NSEC_PER_SEC
#define BASE 0x550000000000ULL
#define KERNEL 0xffffffff81000000ULL
#define SELF "/proc/self/exe"

/* Where a function of ours is, with this file mapped at BASE. */
#define AT(function) address_of((void *)(function))

static u64 address_of(void *function)
{
	Dl_info info;

	dladdr(function, &info);
	return BASE + ((char *)function - (char *)info.dli_fbase) + 1;
}

static s64 now_ns;

static struct synth *start(const char *name, bool is_guest)
{
	struct synth *synth = synth_open(name, name, 1, NSEC_PER_SEC, is_guest, *name);

	now_ns = START_NS;
	synth_start(synth, 0, now_ns, now_ns);
	synth_emit(synth, 0, now_ns, TSYNC_EV_STATE, TSYNC_CPU_SETTINGS, 0, 0x1f, SAMPLE_HZ);
	return synth;
}

static void add_piece(struct synth *synth, enum tsync_piece_kind kind, const void *data,
		      size_t size)
{
	u8 piece[TSYNC_PIECE_MAX];

	fwrite(piece, tsync_piece_make((void *)piece, kind, data, size), 1, synth->file);
}

static void add_symbols(struct synth *synth, const char *lines)
{
	add_piece(synth, TSYNC_PIECE_SYMBOLS, lines, strlen(lines));
}

/* A mapping has our build id, whatever its path. */
static void change(struct synth *synth, enum tsync_map_change what, u32 tgid, u32 parent,
		   const char *path)
{
	u8 bytes[TSYNC_BLOCK_SIZE] = { 0 };
	struct tsync_map_note *note = (void *)bytes;
	int fd = open(SELF, O_RDONLY);
	const void *id;
	Elf *elf;

	*note = (struct tsync_map_note){ now_ns++, BASE,   1 << 30,	 0,
					 tgid,	   parent, strlen(path), what };
	memcpy(note->path, path, strlen(path));
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	note->build_id_size = dwelf_elf_gnu_build_id(elf, &id);
	memcpy(note->build_id, id, note->build_id_size);
	elf_end(elf);
	close(fd);
	add_piece(synth, TSYNC_PIECE_MAPPINGS, bytes, sizeof(*note) + strlen(path));
}

static void sample(struct synth *synth, u32 pid, u64 pc)
{
	synth_emit(synth, 0, now_ns += NSEC_PER_SEC / SAMPLE_HZ, TSYNC_EV_SAMPLE, pid,
		   pc >= KERNEL ? TSYNC_MODE_KERNEL : TSYNC_MODE_USER, tsync_zigzag(pc));
}

/* The innermost function of each sample, each followed by a space; or the error. */
static const char *names(const char *path, const char *second, const char *kallsyms)
{
	struct tsync_trace *trace = tsync_trace_open((const char *[]){ path, second }, 1 + !!second,
						     TSYNC_DEFAULT_METHODS);
	struct tsync_timeline *timeline = tsync_timeline_open(trace, TSYNC_WALK_MAIN);
	struct tsync_symbols *symbols = tsync_symbols_open(trace);
	const struct tsync_symbol *stack[TSYNC_MAX_FRAMES];
	const struct tsync_event *event;
	static char text[4096];
	char *to = text;

	*to = '\0';
	if (kallsyms && tsync_symbols_add_kallsyms(symbols, trace->machines.at[0], kallsyms))
		to = stpcpy(to, tsync_error());
	else
		while ((event = tsync_timeline_next(timeline))) {
			if (tsync_has_stack(event) &&
			    tsync_symbols_stack(symbols, event, stack) > 0)
				to += sprintf(to, "%.*s ", (int)strcspn(stack[0]->name, "+"),
					      stack[0]->name);
		}
	tsync_symbols_close(symbols);
	tsync_timeline_close(timeline);
	tsync_trace_close(trace);
	return text;
}

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	fputs(text, file);
	fclose(file);
}

TEST(frames_come_back_as_they_were_written)
{
	struct tsync_frame frames[TSYNC_MAX_FRAMES];
	u8 text[TSYNC_MAX_FRAMES * TSYNC_VARINT_MAX];
	u64 seed = 1, stack[TSYNC_MAX_FRAMES];

	for (int round = 0; round < 2000; round++) {
		unsigned int n = random_between(&seed, 1, TSYNC_MAX_FRAMES);
		unsigned int kernel = random_between(&seed, 0, n);
		u64 fields[TSYNC_MAX_FIELDS] = { 0, kernel ? TSYNC_MODE_KERNEL : TSYNC_MODE_USER };
		u8 *end = text;

		for (unsigned int i = 0; i < n; i++) {
			stack[i] = random_any_size(&seed);
			end = i ? tsync_put_caller(end, stack[i - 1], stack[i]) : end;
		}
		fields[TSYNC_SAMPLE_PC] = tsync_zigzag(stack[0]);
		fields[TSYNC_SAMPLE_KERNEL_CALLERS] = kernel ? kernel - 1 : 0;
		ASSERT_EQ(n, tsync_get_frames(fields, text, end - text, frames));
		for (unsigned int i = 0; i < n; i++) {
			ASSERT_EQ(stack[i] - (i && i != kernel), frames[i].address);
			ASSERT_EQ(i < kernel, frames[i].kernel);
		}
	}
}

TEST(annotations)
{
	static const char *const cases[][2] = {
		{ "B|12|draw frame", "B 12 draw frame 0" },
		{ " b | 12 | a|b \r", "B 12 a|b 0" },
		{ "E|12", "E 12  0" },
		{ "E", "E 0  0" },
		{ "E|12|draw frame", "E 12  0" },
		{ "C|1|queue|-2.5", "C 1 queue -2.5" },
		{ "C|1|queue| 7 |category", "C 1 queue 7" },
		{ "" },
		{ "B" },
		{ "B|12|" },
		{ "B|x|name" },
		{ "B|99999999999|name" },
		{ "Begin|1|name" },
		{ "End of the run" },
		{ "S|1|name|2" },
		{ "C|1|queue" },
		{ "C|1|queue|nan" },
		{ "C|1|queue|1e999" },
		{ "C|1|queue|7 items" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct tsync_annotation found;
		char text[64] = "";

		if (tsync_annotation_parse(cases[i][0], strlen(cases[i][0]), &found))
			snprintf(text, sizeof(text), "%c %u %.*s %g", found.kind, found.pid,
				 (int)found.name_size, found.name, found.value);
		EXPECT_STREQ(cases[i][1] ?: "", text);
	}
}

TEST(mappings_follow_fork_exec_and_loss)
{
	struct synth *synth = start("board", false);

	change(synth, TSYNC_MAP_ADD, 10, 0, SELF);
	change(synth, TSYNC_MAP_FORK, 11, 10, "");
	sample(synth, 10, AT(sample));
	sample(synth, 11, AT(change));
	now_ns++;
	change(synth, TSYNC_MAP_ADD, 10, 0, "//anon");
	sample(synth, 10, AT(sample));
	sample(synth, 11, AT(sample));
	now_ns++;
	change(synth, TSYNC_MAP_FORK, 12, 11, "");
	change(synth, TSYNC_MAP_EXEC, 11, 0, "");
	sample(synth, 11, BASE);
	sample(synth, 12, BASE); /* the ELF header, which is in no function */
	now_ns++;
	change(synth, TSYNC_MAP_LOST, 0, 0, "");
	sample(synth, 12, BASE);
	synth_close(synth, now_ns);
	EXPECT_STREQ("sample change [anon] sample 0x550000000000 exe 0x550000000000 ",
		     names("board", NULL, NULL));
}

static void *await_reader(void *opened)
{
	int fd = open("fifo", O_WRONLY);

	__atomic_store_n((bool *)opened, true, __ATOMIC_SEQ_CST);
	close(fd);
	return NULL;
}

TEST(only_regular_files_are_opened)
{
	static const char *const files[] = { "fifo", "link", ".", "text", "missing" };
	struct synth *synth = start("board", false);
	char path[PATH_MAX], here[PATH_MAX / 2];
	bool opened = false;
	pthread_t writer;

	ASSERT_EQ(0,
		  mkfifo("fifo", 0600) || symlink("fifo", "link") || !getcwd(here, sizeof(here)));
	write_file("text", "\177ELF, but only so far");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		snprintf(path, sizeof(path), "%s/%s", here, files[i]);
		change(synth, TSYNC_MAP_ADD, 10 + i, 0, path);
		sample(synth, 10 + i, AT(sample));
	}
	synth_close(synth, now_ns);

	pthread_create(&writer, NULL, await_reader, &opened);
	for (int i = 0; i < 50; i++) {
		EXPECT_STREQ("fifo link . text missing ", names("board", NULL, NULL));
		usleep(1000);
	}
	EXPECT_FALSE(__atomic_load_n(&opened, __ATOMIC_SEQ_CST));
	close(open("fifo", O_RDONLY));
	pthread_join(writer, NULL);
}

static void emit_sync(struct synth *synth, u8 type, u64 anchor, const char *text)
{
	u64 fields[] = { tsync_ring_records(synth->cpus->rings), NSEC_PER_SEC, 1, 0, anchor };

	tsync_ring_write(&synth->cpus->rings[TSYNC_RING_SYNC], ++now_ns, type, fields,
			 ARRAY_SIZE(fields), text, strlen(text));
}

TEST(kernel_symbols_name_only_what_they_cover)
{
	struct synth *synth = start("board", false);

	write_file("kallsyms", "ffffffffc0000000 t late\t[mod]\r"
			       "ffffffffc0000010 t $x\t[mod]\r\n"
			       "ffffffffc0100000 t bpf_prog\t[bpf]\r\n"
			       "ffffffff81000000 T schedule\r\n"
			       "ffffffff81000000 t __alias\r\n"
			       "FFFFFFFF81002000 T last\r\n"
			       "ffffffff82000000 D data");
	write_file("rebooted", "ffffffff80e00000 T schedule\nffffffff81000000 T other\n");
	write_file("hidden", "0000000000000000 T schedule\n");
	emit_sync(synth, TSYNC_EV_MACHINE, KERNEL, "board\n");
	sample(synth, 1, KERNEL + 0x1fff);
	sample(synth, 1, KERNEL + 0x2000);
	sample(synth, 1, KERNEL + 0x3000);
	sample(synth, 1, KERNEL + 0x1000000);
	sample(synth, 1, 0xffffffffc0000020);
	emit_sync(synth, TSYNC_EV_MODULE, 0, "mod");
	sample(synth, 1, 0xffffffffc0000020);
	sample(synth, 1, 0xffffffffc0100000);
	synth_close(synth, now_ns);
	EXPECT_STREQ("schedule last 0xffffffff81003000 0xffffffff82000000 0xffffffffc0000020 late "
		     "0xffffffffc0100000 ",
		     names("board", NULL, "kallsyms"));
	EXPECT_NE(NULL, strstr(names("board", NULL, "rebooted"), "another kernel or boot"));
	EXPECT_NE(NULL, strstr(names("board", NULL, "hidden"), "as root"));
	EXPECT_NE(NULL, strstr(names("board", NULL, SELF), "not a copy"));
}

static const struct synth_vcpu vcpu = { 50, 50, 0, TSYNC_ISA_SVM, { .ratio = 1 } };

/* Each millisecond the guest is in one function, and runs for so long. The rest is not its own. */
static void run_guest(struct synth *host, struct synth *guest, u64 pc, s64 run_ns, bool halts)
{
	for (int i = 0; i < 100; i++, now_ns += NSEC_PER_MSEC) {
		s64 entry_ns = now_ns + NSEC_PER_MSEC - run_ns, exit_ns = entry_ns + run_ns - 10;

		if (halts)
			synth_emit(host, 0, entry_ns, TSYNC_EV_KVM_WAKEUP, vcpu.pid,
				   entry_ns - now_ns);
		synth_entry(host, 0, entry_ns, &vcpu);
		synth_beacon(host, 0, guest, 0, &vcpu, entry_ns + 10, 10, now_ns);
		synth_clock(guest, 0, entry_ns + 100, entry_ns + 100);
		synth_emit(guest, 0, exit_ns - 10, TSYNC_EV_SAMPLE, !halts,
			   halts ? TSYNC_MODE_IDLE : TSYNC_MODE_KERNEL, tsync_zigzag(pc), 0, 0, 0,
			   halts ? 0 : NSEC_PER_MSEC - run_ns);
		synth_emit(host, 0, exit_ns, TSYNC_EV_SAMPLE, vcpu.pid, TSYNC_MODE_GUEST);
		synth_exit(host, 0, exit_ns, &vcpu, 0);
	}
}

/* "function=milliseconds " for each, most first. */
static const char *weights(const char *path, const char *second)
{
	struct tsync_trace *trace = tsync_trace_open((const char *[]){ path, second }, 1 + !!second,
						     TSYNC_DEFAULT_METHODS);
	struct tsync_timeline *timeline = trace ? tsync_timeline_open(trace, TSYNC_WALK_MAIN) :
						  NULL;
	struct tsync_profile profile = { .from_ns = TSYNC_MIN_NS, .to_ns = TSYNC_MAX_NS };
	const struct tsync_event *event;
	static char text[4096];

	profile.symbols = tsync_symbols_open(trace);
	while ((event = tsync_timeline_next(timeline))) {
		if (tsync_profile_add(&profile, event))
			abort();
	}
	tsync_profile_finish(&profile);
	*text = '\0';
	tsync_for_each_ptr(function, &profile.functions)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s=%.0f ",
			 function->symbol->name, function->self / 1e6);
	tsync_profile_free(&profile);
	tsync_symbols_close(profile.symbols);
	tsync_timeline_close(timeline);
	tsync_trace_close(trace);
	return text;
}

TEST(a_guest_is_charged_only_what_it_ran_and_named_only_by_itself)
{
	struct synth *host = start("host", false), *guest = start("guest", true);

	add_symbols(host, "ffffffff81000000 T of_the_host\nffffffff81100000 T end\n");
	add_symbols(guest, "ffffffff81000000 T free\nffffffff81001000 T robbed\n"
			   "ffffffff81001000 T robbed\nffffffff81002000 T end\n");
	run_guest(host, guest, KERNEL, 100000, true);
	run_guest(host, guest, KERNEL, NSEC_PER_MSEC, false);
	run_guest(host, guest, KERNEL + 0x1000, 250000, false);
	run_guest(host, guest, KERNEL + 0x8000, 500000, false);
	synth_clock(host, 0, now_ns, now_ns);
	synth_close(host, now_ns);
	synth_close(guest, now_ns);
	EXPECT_STREQ("free=100 0xffffffff81008000=50 robbed=25 [idle]=10 ",
		     weights("host", "guest"));
	EXPECT_STREQ("free=100 0xffffffff81008000=50 robbed=25 ", weights("guest", NULL));
	EXPECT_STREQ("[guest]=400 ", weights("host", NULL));
}

/* The sanitizers judge this one. */
TEST(any_bytes_are_harmless)
{
	for (u64 seed = 0, round = 0; round < 100; round++) {
		struct synth *synth = start("board", round % 2);

		change(synth, TSYNC_MAP_ADD, 1, 0, SELF);
		sample(synth, 1, AT(sample));
		for (int i = 0; i < 200; i++) {
			u64 fields[TSYNC_SAMPLE_FIELDS];
			size_t size = random_between(&seed, 0, 600);
			u8 bytes[600];

			for (size_t at = 0; at < size; at++)
				bytes[at] = i % 4 == 1 ? (u8) "0f t\n[]"[random_next(&seed) % 7] :
							 random_any_size(&seed) >> i % 64;
			for (size_t at = 0; at < ARRAY_SIZE(fields); at++)
				fields[at] = random_any_size(&seed) % (at < 2 ? 5 : UINT64_MAX);
			add_piece(synth, i % 2 ? TSYNC_PIECE_SYMBOLS : TSYNC_PIECE_MAPPINGS, bytes,
				  size);
			synth_write(synth, 0, now_ns += 1000, TSYNC_EV_SAMPLE, fields,
				    ARRAY_SIZE(fields), bytes, size);
		}
		synth_close(synth, now_ns);
		EXPECT_STRNE("", weights("board", NULL));
	}
}

TEST_HARNESS_MAIN
