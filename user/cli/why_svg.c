// SPDX-License-Identifier: GPL-2.0
/* tsync why --svg: one delay, with a lane for each CPU, vCPU and task that had a part in it. */
#include <string.h>

#include "../lib/recording/reasons.h"
#include "why.h"

#define MARGIN 20
#define LEFT 180
#define WIDTH (LEFT + TSYNC_COLUMNS + MARGIN)
#define TOP 100
#define ROW 34
#define BAR 24
#define LETTER 7 /* a generous width for one */
#define MAX_VICTIMS 3
#define LABEL_SIZE 512

#define CULPRIT "#d1342f"
#define WAITING "#f2b134"
#define TASK "#3f7fbf"
#define GUEST "#3d9960"
#define KERNEL "#8561b5"
#define INK "#1f2328"

static const struct look {
	const char *label, *fill, *ink;
} looks[TSYNC_NR_DOINGS] = {
	[TSYNC_DO_UNKNOWN] = { "unknown", "#fff", "#777" },
	[TSYNC_DO_FORGOTTEN] = { "unknown", "#fff", "#777" },
	[TSYNC_DO_NOTHING] = { "offline", "#fff", "#777" },
	[TSYNC_DO_IDLE] = { "idle", "#e3e6ea", INK },
	[TSYNC_DO_TASK] = { "task", TASK, "#fff" },
	[TSYNC_DO_IRQ] = { "interrupt", KERNEL, "#fff" },
	[TSYNC_DO_SOFTIRQ] = { "softirq", KERNEL, "#fff" },
	[TSYNC_DO_VECTOR] = { "interrupt", KERNEL, "#fff" },
	[TSYNC_DO_GUEST] = { "in guest", GUEST, "#fff" },
	[TSYNC_DO_EXIT] = { "exit", KERNEL, "#fff" },
	[TSYNC_DO_VMM] = { "VMM user space", KERNEL, "#fff" },
	[TSYNC_DO_WAITING] = { "runnable, waiting for the host's CPU", WAITING, INK },
	[TSYNC_DO_HALTED] = { "halted", "#e3e6ea", INK },
	[TSYNC_DO_STOPPED] = { "VMM stopped", "#6b7280", "#fff" },
	[TSYNC_DO_PAUSED] = { "VM paused", "#6b7280", "#fff" },
};

struct canvas {
	FILE *to;
	const struct tsync_picture *picture;
	const struct tsync_delay *delay;
	int y; /* of the next lane */
};

/* @text is already safe for a terminal, and so is valid in XML but for these. */
static void put_text(FILE *to, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(to, "&#%d;", *text);
		else
			fputc(*text, to);
	}
}

static void draw_text(const struct canvas *canvas, int x, int y, const char *attributes,
		      const char *text)
{
	fprintf(canvas->to, "<text x=\"%d\" y=\"%d\" %s>", x, y, attributes);
	put_text(canvas->to, text);
	fputs("</text>\n", canvas->to);
}

static int column_at(const struct canvas *canvas, s64 ns)
{
	return (int)MIN(MAX((ns - canvas->picture->from_ns) / canvas->picture->column_ns, 0),
			TSYNC_COLUMNS);
}

static void draw_box(const struct canvas *canvas, int from, int to, struct look look, bool faded)
{
	char attributes[64];

	fprintf(canvas->to,
		"<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"%s><title>",
		LEFT + from, canvas->y, to - from, BAR, look.fill,
		faded ? " fill-opacity=\".25\"" : "");
	put_text(canvas->to, look.label);
	fputs("</title></rect>\n", canvas->to);
	snprintf(attributes, sizeof(attributes), "text-anchor=\"middle\" fill=\"%s\"",
		 faded ? INK : look.ink);
	if ((int)strlen(look.label) * LETTER < to - from)
		draw_text(canvas, LEFT + (from + to) / 2, canvas->y + 16, attributes, look.label);
}

static void end_lane(struct canvas *canvas, const char *machine, const char *name)
{
	char label[LABEL_SIZE], start[20];

	snprintf(start, sizeof(start), "%.*s", MAX(LEFT / LETTER - 3 - (int)strlen(name), 4),
		 machine);
	snprintf(label, sizeof(label), "%s: %s", tsync_safe(start), name);
	draw_text(canvas, LEFT - 10, canvas->y + 16, "text-anchor=\"end\"", label);
	fprintf(canvas->to,
		"<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#d0d4d9\"/>\n",
		LEFT, canvas->y, TSYNC_COLUMNS, BAR);
	canvas->y += ROW;
}

static bool is_culprit(const struct canvas *canvas, const struct tsync_strip *strip, int i)
{
	const struct tsync_victim *victim = &canvas->delay->victim;
	const struct tsync_cause *cause = canvas->delay->blame.causes.at;
	const struct tsync_column *column = &strip->columns[i];
	bool numbered = column->doing == TSYNC_DO_TASK || tsync_is_interrupt(column->doing);

	return cause->kind != TSYNC_CAUSE_UNKNOWN && i >= column_at(canvas, victim->start_ns) &&
	       i <= column_at(canvas, victim->start_ns + victim->total_ns) &&
	       cause->machine == (strip->cpu ? strip->cpu->machine : strip->vcpu->host) &&
	       (cause->doing == TSYNC_DO_GUEST ? TSYNC_DO_TASK : cause->doing) == column->doing &&
	       (!numbered || cause->id == column->id);
}

/* Was this guest CPU not running, whatever it thought? Its vCPU's strip comes just before. */
static bool is_frozen(const struct canvas *canvas, const struct tsync_strip *strip, int i)
{
	return strip->cpu && strip > canvas->picture->strips.at && strip[-1].vcpu &&
	       strip[-1].vcpu->guest_cpu == strip->cpu && strip->columns[i].doing > TSYNC_DO_IDLE &&
	       strip[-1].columns[i].doing > TSYNC_DO_GUEST;
}

static void draw_run(const struct canvas *canvas, const struct tsync_strip *strip, int from, int to)
{
	const struct tsync_column *column = &strip->columns[from];
	char label[LABEL_SIZE], buffer[TSYNC_REASON_SIZE];
	struct look look = looks[column->doing];
	bool frozen = is_frozen(canvas, strip, from);

	if (column->doing == TSYNC_DO_EXIT)
		snprintf(label, sizeof(label), "exit: %s",
			 tsync_exit_name(strip->vcpu->isa, column->id, buffer));
	else
		snprintf(label, sizeof(label), "%s%s",
			 column->doing == TSYNC_DO_TASK ? tsync_safe(column->comm) : look.label,
			 frozen ? ", or so the guest thinks" : "");
	look.label = label;
	if (is_culprit(canvas, strip, from))
		look = (struct look){ label, CULPRIT, "#fff" };
	else if (column->is_vcpu)
		look.fill = GUEST;
	draw_box(canvas, from, to, look, frozen);
}

static void draw_strip(struct canvas *canvas, const struct tsync_strip *strip)
{
	const struct tsync_cpu *cpu = strip->cpu ?: strip->vcpu->guest_cpu;
	const struct tsync_column *columns = strip->columns;
	char name[48];

	for (int from = 0, to = 1; from < TSYNC_COLUMNS; to++) {
		if (to < TSYNC_COLUMNS && columns[to].doing == columns[from].doing &&
		    columns[to].id == columns[from].id &&
		    is_frozen(canvas, strip, to) == is_frozen(canvas, strip, from) &&
		    is_culprit(canvas, strip, to) == is_culprit(canvas, strip, from))
			continue;
		draw_run(canvas, strip, from, to);
		from = to;
	}
	if (strip->cpu)
		snprintf(name, sizeof(name), "CPU %u", cpu->id);
	else if (cpu)
		snprintf(name, sizeof(name), "vCPU %u", strip->vcpu->id);
	else
		snprintf(name, sizeof(name), "vCPU %u of %u", strip->vcpu->id, strip->vcpu->tgid);
	end_lane(canvas, cpu ? cpu->machine->name : strip->vcpu->host->name, name);
}

static void draw_victim(struct canvas *canvas, const struct tsync_victim *victim)
{
	int from = column_at(canvas, victim->start_ns);
	char label[64];

	snprintf(label, sizeof(label), "delayed %s%s", victim->unfinished ? "at least " : "",
		 cli_duration(victim->total_ns));
	draw_box(canvas, from,
		 MAX(column_at(canvas, victim->start_ns + victim->total_ns), from + 1),
		 (struct look){ label, WAITING, INK }, false);
	end_lane(canvas, victim->machine->name, tsync_safe(victim->comm));
}

/* Counts from the start of the delay, in steps of 1, 2 or 5 times a power of ten. */
static void draw_axis(const struct canvas *canvas, int bottom)
{
	const struct tsync_victim *victim = &canvas->delay->victim;
	s64 step_ns = 1;
	char text[64];

	for (int i = 0; step_ns <= victim->total_ns / 8; i++)
		step_ns = i % 3 == 1 ? step_ns / 2 * 5 : step_ns * 2;
	for (s64 ns = 0; ns <= victim->total_ns + victim->total_ns / 10; ns += step_ns) {
		int x = LEFT + column_at(canvas, victim->start_ns + ns);

		fprintf(canvas->to, "<path d=\"M%d %dV%d\" stroke=\"#d0d4d9\"/>\n", x, TOP - 10,
			bottom);
		draw_text(canvas, x, TOP - 15, "text-anchor=\"middle\" fill=\"#59636e\"",
			  ns ? cli_duration(ns) : "0");
	}
	snprintf(text, sizeof(text), "0 is %s s", cli_time(victim->start_ns));
	draw_text(canvas, LEFT - 10, bottom + 21, "text-anchor=\"end\" fill=\"#59636e\"", text);
}

static void draw_legend(const struct canvas *canvas)
{
	static const struct look legend[] = {
		{ "main cause", CULPRIT },
		{ "held up", WAITING },
		{ "task", TASK },
		{ "vCPU running", GUEST },
		{ "interrupt or exit", KERNEL },
		{ "idle or halted", "#e3e6ea" },
	};
	int x = LEFT;

	for (size_t i = 0; i < ARRAY_SIZE(legend); i++) {
		fprintf(canvas->to,
			"<rect x=\"%d\" y=\"%d\" width=\"12\" height=\"12\" fill=\"%s\"/>\n", x,
			canvas->y + 10, legend[i].fill);
		draw_text(canvas, x + 17, canvas->y + 21, "fill=\"#59636e\"", legend[i].label);
		x += 36 + LETTER * (int)strlen(legend[i].label);
	}
}

/* A long one is set smaller, to fit. */
static void draw_heading(const struct canvas *canvas, int y, const char *weight, const char *text)
{
	char attributes[64];

	snprintf(attributes, sizeof(attributes), "font-size=\"%d\" font-weight=\"%s\"",
		 MIN(16, 3 * WIDTH / 2 / (int)strlen(text)), weight);
	draw_text(canvas, MARGIN, y, attributes, text);
}

void why_draw(FILE *to, const struct tsync_picture *picture, const struct tsync_stall *stall)
{
	struct canvas canvas = { to, picture, stall->delay, TOP };
	const struct tsync_victim *victims[MAX_VICTIMS] = { &stall->delay->victim };
	size_t n = 1;
	int bottom;

	tsync_for_each(victim, &stall->victims) {
		if (n < MAX_VICTIMS && victim->machine == victims[0]->machine &&
		    victim->pid != victims[0]->pid)
			victims[n++] = victim;
	}
	bottom = TOP + ROW * (int)(picture->strips.n + n);
	fprintf(to,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"" INK
		"\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, bottom + 40, WIDTH, bottom + 40);
	draw_heading(&canvas, 30, "bold", why_what(stall->delay));
	draw_heading(&canvas, 52, "normal", why_because(stall->delay));
	draw_axis(&canvas, bottom);
	tsync_for_each(strip, &picture->strips)
		draw_strip(&canvas, strip);
	for (size_t i = 0; i < n; i++)
		draw_victim(&canvas, victims[i]);
	draw_legend(&canvas);
	fputs("</svg>\n", to);
}
