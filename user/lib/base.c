// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base.h"

static _Thread_local char error[1024];

int tsync_fail(const char *format, ...)
{
	char text[sizeof(error)]; /* an argument may be the previous error */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	memcpy(error, text, sizeof(error));
	return -1;
}

const char *tsync_error(void)
{
	return error;
}

static void ignore_progress(const char *job, u64 done, u64 all)
{
}

void (*tsync_progress)(const char *job, u64 done, u64 all) = ignore_progress;

void *tsync_alloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		tsync_fail("out of memory");
	return memory;
}

/* @array is the address of a pointer of any type. */
int tsync_grow(void *array, size_t *room, size_t size)
{
	size_t more = *room + *room / 2 + 4;
	void *items;

	memcpy(&items, array, sizeof(items));
	items = reallocarray(items, more, size);
	if (!items)
		return tsync_fail("out of memory");
	memcpy(array, &items, sizeof(items));
	*room = more;
	return 0;
}

static int grow_map(struct tsync_map *map)
{
	struct tsync_map bigger = { .mask = map->slots ? 2 * map->mask + 1 : 15, .n = map->n };
	u32 noise;

	if (getentropy(&noise, sizeof(noise)))
		return tsync_fail("cannot get random bytes: %m");
	/* The golden ratio spreads runs of pids evenly; the noise moves only its lower bits. */
	bigger.multiplier = 0x9e3779b97f4a7c15ULL + ((u64)noise << 16);
	bigger.shift = __builtin_clzll(bigger.mask);
	bigger.slots = tsync_alloc(bigger.mask + 1, sizeof(*bigger.slots));
	if (!bigger.slots)
		return -1;
	for (size_t i = 0; map->slots && i <= map->mask; i++) {
		if (map->slots[i].value)
			*tsync_map_slot(&bigger, map->slots[i].key) = map->slots[i];
	}
	free(map->slots);
	*map = bigger;
	return 0;
}

int tsync_map_set(struct tsync_map *map, u64 key, void *value)
{
	struct tsync_map_slot *slot;

	if ((!map->slots || 2 * map->n > map->mask) && grow_map(map))
		return -1;
	slot = tsync_map_slot(map, key);
	map->n += !slot->value;
	*slot = (struct tsync_map_slot){ key, value };
	return 0;
}
