// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "picture.h"

/* A majority vote, weighted by time. */
static void vote(struct tsync_column *column, const struct tsync_stretch *stretch, s64 ns)
{
	const struct tsync_task *task = stretch->doing == TSYNC_DO_TASK ? stretch->task : NULL;
	bool numbered = tsync_is_interrupt(stretch->doing) || stretch->doing == TSYNC_DO_EXIT;
	u32 id = task ? task->pid : numbered ? stretch->number : 0;

	column->lead_ns += column->doing == stretch->doing && column->id == id ? ns : -ns;
	if (column->lead_ns >= 0)
		return;
	*column = (struct tsync_column){ stretch->doing, id, tsync_vcpu_of(task),
					 .lead_ns = -column->lead_ns };
	if (task)
		memcpy(column->comm, task->comm, sizeof(column->comm));
}

static void draw(struct tsync_picture *picture, struct tsync_strip *strip, struct tsync_lane *lane,
		 s64 from_ns, s64 to_ns)
{
	tsync_for_each_part(part, lane, from_ns, to_ns) {
		for (s64 ns = part.from_ns, end_ns; ns < part.to_ns; ns = end_ns) {
			s64 column = (ns - picture->from_ns) / picture->column_ns;

			end_ns = MIN(picture->from_ns + (column + 1) * picture->column_ns,
				     part.to_ns);
			vote(&strip->columns[column], part.stretch, end_ns - ns);
		}
	}
}

static void catch_up(struct tsync_activity *activity)
{
	struct tsync_picture *picture = (struct tsync_picture *)activity;
	s64 to_ns = MIN(activity->ns, picture->from_ns + TSYNC_COLUMNS * picture->column_ns);

	if (to_ns <= picture->drawn_ns)
		return;
	tsync_for_each(strip, &picture->strips) {
		struct tsync_vcpu_activity *vcpu = strip->vcpu ? strip->vcpu->user : NULL;

		if (vcpu || strip->cpu)
			draw(picture, strip,
			     vcpu ? &vcpu->lane : &tsync_cpu_activity(strip->cpu)->lane,
			     picture->drawn_ns, to_ns);
	}
	picture->drawn_ns = to_ns;
}

/* Where a strip goes: by depth, then by machine, then by CPU. The victim's machine is last. */
static u64 place_of(const struct tsync_scene *scene, const struct tsync_machine *victim)
{
	const struct tsync_cpu *cpu = scene->cpu ?: scene->vcpu->guest_cpu;

	if (!cpu)
		return (u64)(2 * scene->vcpu->host->depth + 1) << 48 | scene->vcpu->pid;
	return (u64)(2 * cpu->machine->depth) << 48 | (u64)(cpu->machine == victim) << 47 |
	       (u64)cpu->machine->index << 32 | cpu->id << 1 | !!scene->cpu;
}

static int compare_scenes(const void *a, const void *b, void *victim)
{
	return tsync_compare(place_of(a, victim), place_of(b, victim));
}

/* Each host beneath the victim shows at least one CPU, however small its part. */
static bool is_main_cpu(const struct tsync_delay *delay, const struct tsync_scene *scene)
{
	if (!scene->cpu || scene->cpu->machine->depth >= delay->victim.machine->depth)
		return false;
	for (size_t i = 0; i < TSYNC_MAX_SCENES; i++) {
		const struct tsync_scene *other = &delay->scenes[i];

		if (other->cpu && other->cpu->machine == scene->cpu->machine &&
		    other->ns > scene->ns)
			return false;
	}
	return true;
}

int tsync_picture_begin(struct tsync_picture *picture, struct tsync_trace *trace,
			const struct tsync_delay *delay)
{
	const struct tsync_victim *victim = &delay->victim;
	struct tsync_scene scenes[TSYNC_MAX_SCENES];
	size_t n = 0;

	*picture = (struct tsync_picture){
		.column_ns = (victim->total_ns + victim->total_ns / 4) / TSYNC_COLUMNS + 1,
	};
	picture->from_ns = victim->start_ns -
			   (picture->column_ns * TSYNC_COLUMNS - victim->total_ns) / 2;
	picture->drawn_ns = picture->from_ns;
	for (size_t i = 0; i < TSYNC_MAX_SCENES; i++) {
		if (delay->scenes[i].ns > victim->total_ns / 50 ||
		    is_main_cpu(delay, &delay->scenes[i]))
			scenes[n++] = delay->scenes[i];
	}
	qsort_r(scenes, n, sizeof(*scenes), compare_scenes, (void *)victim->machine);
	for (size_t i = 0; i < n; i++) {
		if (tsync_push(&picture->strips,
			       (struct tsync_strip){ scenes[i].cpu, scenes[i].vcpu }))
			return -1;
	}
	return tsync_activity_init(&picture->activity, trace, TSYNC_WHY_MEMORY, catch_up);
}

int tsync_picture_end(struct tsync_picture *picture)
{
	catch_up(&picture->activity);
	return picture->activity.failed ? -1 : 0;
}

void tsync_picture_free(struct tsync_picture *picture)
{
	tsync_activity_free(&picture->activity);
	free(picture->strips.at);
}
