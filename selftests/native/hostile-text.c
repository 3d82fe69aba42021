// SPDX-License-Identifier: GPL-2.0
/* Whatever a recording calls its machines, tasks, interrupts and marks, it stays text. */
#include "support/script.h"

#include "kselftest_harness.h"

#define FILES "host.tsync guest.tsync"

enum {
	VICTIM = 10,
	HOG,
	THREAD = 50
};

/* Each fits a task's name, and has the word that shows where it was printed. */
static const char *const attacks[] = {
	"evil\033[2J\033]0;x\a",	"evil\"},{'\\",		  "evil<b>&amp;]]>",
	"evil\xff\xc0\xaf\xed\xa0\x80", "evil\r\b\t\x7f\xc2\x9b", "evil\xe2\x80\xae%s%n",
	"../evil/$(>x);`>x`",		"evil\nforged 1",
};

/* A guest's task is late because of an interrupt and a task on the host. All have one name. */
static void record(const char *name)
{
	static const struct synth_vcpu vcpu = { THREAD,
						THREAD,
						0,
						TSYNC_ISA_SVM,
						{ 0, 1ULL << 32, 32 } };
	struct synth *host = script_machine_as("host", name, 1);
	struct synth *guest = script_guest_as("guest", name, host, &vcpu);
	char mark[64];

	synth_sweep(host, script_ns);
	script_emit(guest, 0, TSYNC_EV_STATE, TSYNC_CPU_SETTINGS, 0, 0x1f, 1000);
	script_name(guest, VICTIM, name);
	script_switch(guest, 0, TSYNC_TASK_RUNNING, VICTIM);
	script_at(1);
	synth_emit(guest, 0, script_ns++, TSYNC_EV_SAMPLE, VICTIM, TSYNC_MODE_USER, 4096);
	synth_emit_text(guest, 0, script_ns++, TSYNC_EV_MARK, name, VICTIM);
	for (const char *kind = "BC"; *kind; kind++) {
		snprintf(mark, sizeof(mark), "%c|%d|%s|1", *kind, VICTIM, name);
		synth_emit_text(guest, 0, script_ns++, TSYNC_EV_MARK, mark, VICTIM);
	}
	synth_exit(host, 0, script_ns++, &vcpu, 0x60);
	synth_emit_text(host, 0, script_ns++, TSYNC_EV_IRQ_NAME, name, 9);
	script_emit(host, 0, TSYNC_EV_IRQ_ENTRY, 9);
	script_at(400);
	script_emit(host, 0, TSYNC_EV_IRQ_EXIT, 9);
	script_name(host, HOG, name);
	script_switch(host, 0, TSYNC_TASK_PREEMPTED, HOG);
	script_at(1200);
	script_switch(host, 0, TSYNC_TASK_SLEEPING, THREAD);
	synth_entry(host, 0, script_ns++, &vcpu);
	script_beacons(guest, host, &vcpu);
	script_end(guest);
	script_end(host);
}

/* It shows the name; is valid UTF-8; and has no control, override or line that was forged. */
static bool prints_text(const char *command)
{
	return script_run(
		"%s >out 2>said; cat out said >all; grep -aq evil all && "
		"iconv -f utf-8 -t utf-16 all >/dev/null && "
		"! LC_ALL=C grep -aP '[\\x00-\\x1f]|\\xc2[\\x80-\\x9f]|\\xe2\\x80\\xae|^forged' all "
		"|| { echo \"# %s\"; cat -v all | sed 's/^/# /'; false; }",
		command, command);
}

static bool prints_json(const char *command)
{
	return prints_text(command) &&
	       script_run("jq -se 'all(type == \"object\")' out >/dev/null");
}

TEST(in_every_output)
{
	static const char *const commands[] = {
		"dump " FILES,
		"check " FILES,
		"why " FILES,
		"report " FILES,
		"profile " FILES,
		"top host.tsync",
		"export --format trace.dat -o files/x.dat " FILES,
	};
	char command[256];

	for (size_t i = 0; i < ARRAY_SIZE(attacks); i++) {
		record(attacks[i]);
		ASSERT_TRUE(script_run("rm -rf files && mkdir files"));
		for (size_t j = 0; j < ARRAY_SIZE(commands); j++) {
			snprintf(command, sizeof(command), "tsync %s", commands[j]);
			EXPECT_TRUE(prints_text(command));
			snprintf(command, sizeof(command), "tsync %s --json", commands[j]);
			EXPECT_TRUE(prints_json(command));
		}
		EXPECT_TRUE(script_run("test $(ls files | grep -cx 'x[-_.#A-Za-z0-9]*') = 2"));
		EXPECT_TRUE(prints_text("trace-cmd report files/x?*.dat | tr -d '\\t'"));
		EXPECT_TRUE(prints_text("tsync check guest.tsync guest.tsync"));
		EXPECT_TRUE(prints_text("tsync profile --folded " FILES));
		EXPECT_TRUE(script_run("test $(tr -cd ';' <out | wc -c) = 4"));
		EXPECT_TRUE(prints_text("tsync why --svg x.svg " FILES " >/dev/null; cat x.svg"));
		EXPECT_TRUE(script_run(
			"test $(xmllint --xpath 'count(//*[local-name()=\"b\"])' x.svg) = 0"));
	}
}

TEST_HARNESS_MAIN
