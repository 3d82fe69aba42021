// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "ranking.h"

#define FIRST_NORMAL_PRIO 100

void tsync_delay_free(struct tsync_delay *delay)
{
	if (delay) {
		tsync_blame_clear(&delay->blame);
		free(delay->legs.at);
	}
	free(delay);
}

static void free_stall(struct tsync_stall *stall)
{
	tsync_delay_free(stall->delay);
	free(stall->victims.at);
	free(stall->places.slots);
}

void tsync_ranking_free(struct tsync_ranking *ranking)
{
	tsync_for_each(stall, &ranking->stalls)
		free_stall(stall);
	free(ranking->stalls.at);
	*ranking = (struct tsync_ranking){ 0 };
}

static s64 overlap_ns(const struct tsync_victim *a, const struct tsync_victim *b)
{
	return MIN(a->start_ns + a->total_ns, b->start_ns + b->total_ns) -
	       MAX(a->start_ns, b->start_ns);
}

/* Could what the lanes have forgotten change the main cause? */
static bool is_undecided(const struct tsync_blame *blame)
{
	return !blame->causes.n ||
	       blame->forgotten_ns >
		       blame->causes.at[0].ns - (blame->causes.n > 1 ? blame->causes.at[1].ns : 0);
}

static bool same_culprit(const struct tsync_cause *a, const struct tsync_cause *b)
{
	/* A guest's own hog is another guest's task to its neighbours. */
	return a->machine == b->machine && a->doing == b->doing && a->culprit == b->culprit;
}

/*
 * A guest's CPU spins, or sleeps, on a lock that a preempted vCPU holds. The sign is a delay
 * with no cause outside the guest that lies within the other vCPU's, and ends with it.
 */
static bool is_knock_on(const struct tsync_delay *inner, const struct tsync_delay *outer)
{
	const u32 inside = 1U << TSYNC_CAUSE_GUEST_TASK | 1U << TSYNC_CAUSE_GUEST_IRQ |
			   1U << TSYNC_CAUSE_EXIT | 1U << TSYNC_CAUSE_HALT;
	const u32 outside = 1U << TSYNC_CAUSE_HOST_TASK | 1U << TSYNC_CAUSE_HOST_IRQ |
			    1U << TSYNC_CAUSE_HOST_IDLE | 1U << TSYNC_CAUSE_OTHER_GUEST;
	const struct tsync_victim *a = &inner->victim, *b = &outer->victim;

	return a->machine == b->machine && a->machine->host && a->cpu != b->cpu &&
	       inner->blame.causes.n && outer->blame.causes.n &&
	       inside >> inner->blame.causes.at->kind & 1 &&
	       outside >> outer->blame.causes.at->kind & 1 &&
	       overlap_ns(a, b) > a->total_ns / 10 * 9 &&
	       llabs(a->start_ns + a->total_ns - b->start_ns - b->total_ns) < a->total_ns / 20;
}

static bool same_stall(const struct tsync_stall *a, const struct tsync_stall *b)
{
	const struct tsync_blame *first = &a->delay->blame, *second = &b->delay->blame;
	s64 shared_ns = overlap_ns(&a->longest, &b->longest);

	/* Delays that all but coincide in one queue have the same causes, whatever those are. */
	if (is_undecided(first) || is_undecided(second))
		return shared_ns > MAX(a->longest.total_ns, b->longest.total_ns) / 10 * 9 &&
		       (a->longest.cpu == b->longest.cpu ||
			(first->causes.n && second->causes.n &&
			 same_culprit(first->causes.at, second->causes.at)));
	return is_knock_on(a->delay, b->delay) || is_knock_on(b->delay, a->delay) ||
	       (same_culprit(first->causes.at, second->causes.at) &&
		shared_ns > MIN(a->longest.total_ns, b->longest.total_ns) / 2);
}

/* A guest's task says more than its vCPU's thread, and one with a deadline more than a spinner. */
static unsigned int standing(const struct tsync_victim *victim)
{
	return 4 * victim->machine->depth + 2 * (victim->prio < FIRST_NORMAL_PRIO) +
	       (victim->kind == TSYNC_DELAY_TIMER);
}

/* A stall is told by a victim that suffered nearly all of it, and at first hand. */
static bool matters_more(const struct tsync_delay *delay, const struct tsync_delay *other,
			 s64 longest_ns)
{
	const struct tsync_victim *a = &delay->victim, *b = &other->victim;
	s64 most_ns = longest_ns - longest_ns / 10;

	if (is_knock_on(delay, other) || is_knock_on(other, delay))
		return is_knock_on(other, delay);
	if (a->total_ns < most_ns || b->total_ns < most_ns)
		return a->total_ns > b->total_ns;
	return standing(a) != standing(b) ? standing(a) > standing(b) : a->total_ns > b->total_ns;
}

static int add_victim(struct tsync_stall *stall, const struct tsync_victim *victim)
{
	u64 key = (u64)victim->machine->index << 32 | victim->pid;
	size_t place = tsync_map_number(&stall->places, key);

	if (!place)
		return tsync_push(&stall->victims, *victim) ?:
			       tsync_map_set_number(&stall->places, key, stall->victims.n);
	if (victim->total_ns > stall->victims.at[place - 1].total_ns)
		stall->victims.at[place - 1] = *victim;
	return 0;
}

/* Frees @other. */
static int absorb(struct tsync_stall *stall, struct tsync_stall *other)
{
	struct tsync_stall swapped = *other;
	int err = 0;

	if (other->victims.n > stall->victims.n) {
		*other = *stall;
		*stall = swapped;
	}
	if (other->longest.total_ns > stall->longest.total_ns)
		stall->longest = other->longest;
	if (matters_more(other->delay, stall->delay, stall->longest.total_ns)) {
		swapped.delay = stall->delay;
		stall->delay = other->delay;
		other->delay = swapped.delay;
	}
	tsync_for_each(victim, &other->victims)
		err |= add_victim(stall, victim);
	free_stall(other);
	return err;
}

/* Takes over @stall. */
static int insert(struct tsync_ranking *ranking, struct tsync_stall stall)
{
	struct tsync_stall *at;
	size_t kept = 0, place;
	int err = 0;

	tsync_for_each(other, &ranking->stalls) {
		if (same_stall(&stall, other))
			err |= absorb(&stall, other);
		else
			ranking->stalls.at[kept++] = *other;
	}
	ranking->stalls.n = kept;
	place = tsync_partition(&ranking->stalls, other,
				other->delay->victim.total_ns >= stall.delay->victim.total_ns);
	if (err || tsync_push(&ranking->stalls, stall)) {
		free_stall(&stall);
		return -1;
	}
	at = ranking->stalls.at;
	memmove(&at[place + 1], &at[place], (kept - place) * sizeof(*at));
	at[place] = stall;
	if (ranking->stalls.n > ranking->room) {
		at += --ranking->stalls.n;
		ranking->floor_ns = MAX(ranking->floor_ns, at->delay->victim.total_ns);
		free_stall(at);
	}
	return 0;
}

int tsync_ranking_add(struct tsync_ranking *ranking, struct tsync_delay *delay)
{
	struct tsync_stall stall = { .delay = delay, .longest = delay->victim };

	if (!add_victim(&stall, &delay->victim))
		return insert(ranking, stall);
	free_stall(&stall);
	return -1;
}

static int compare_victims(const void *left, const void *right)
{
	const struct tsync_victim *a = left, *b = right;

	return tsync_compare(b->total_ns, a->total_ns)			   ?:
		       tsync_compare(a->machine->index, b->machine->index) ?:
		       tsync_compare(a->pid, b->pid);
}

/* Victims under the floor were kept only if they came early, so none of them is shown. */
static void sort_victims(struct tsync_stall *stall, s64 floor_ns)
{
	floor_ns = MIN(floor_ns, stall->delay->victim.total_ns);
	qsort(stall->victims.at, stall->victims.n, sizeof(*stall->victims.at), compare_victims);
	stall->victims.n = tsync_partition(&stall->victims, victim, victim->total_ns >= floor_ns);
}

int tsync_ranking_finish(struct tsync_ranking *ranking, size_t count)
{
	struct tsync_ranking again = { .room = ranking->room, .floor_ns = ranking->floor_ns };
	int err = 0;

	tsync_for_each(stall, &ranking->stalls)
		err |= insert(&again, *stall);
	free(ranking->stalls.at);
	*ranking = again;
	while (ranking->stalls.n > count)
		free_stall(&ranking->stalls.at[--ranking->stalls.n]);
	tsync_for_each(stall, &ranking->stalls)
		sort_victims(stall, ranking->floor_ns);
	return err;
}
