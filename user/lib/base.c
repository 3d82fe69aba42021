// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "base.h"

#define MAX_SLAB (64 * 1024UL)
#define HUGE_PAGE (2UL << 20)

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

static int add_slab(struct tsync_pool *pool, size_t size, size_t alignment)
{
	void **slab = tsync_alloc(1, alignment + size);

	if (!slab)
		return -1;
	*slab = pool->slab;
	*pool = (struct tsync_pool){ slab, alignment + size,
				     alignment - (uintptr_t)slab % alignment };
	return 0;
}

int tsync_pool_reserve(struct tsync_pool *pool, size_t size)
{
	if (add_slab(pool, size, HUGE_PAGE))
		return -1;
	madvise((char *)pool->slab + pool->used, size, MADV_HUGEPAGE);
	return 0;
}

void *tsync_pool_alloc(struct tsync_pool *pool, size_t size)
{
	size = roundup(size, TSYNC_LINE);
	if (pool->used + size > pool->size &&
	    add_slab(pool, MIN(2 * pool->size, MAX_SLAB) + size, TSYNC_LINE))
		return NULL;
	pool->used += size;
	return (char *)pool->slab + pool->used - size;
}

void tsync_pool_free(struct tsync_pool *pool)
{
	for (void **slab = pool->slab, **before; slab; slab = before) {
		before = *slab;
		free(slab);
	}
	*pool = (struct tsync_pool){ 0 };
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

static noinline int grow_map(struct tsync_map *map)
{
	struct tsync_map bigger = { .mask = map->slots ? 2 * map->mask + 1 : 15, .n = map->n };
	static _Thread_local u64 noise;

	if (!noise && getentropy(&noise, sizeof(noise)))
		return tsync_fail("cannot get random bytes: %m");
	noise = noise * 6364136223846793005ULL + 1;
	/* The golden ratio spreads runs of pids evenly; the noise moves only its lower bits. */
	bigger.multiplier = 0x9e3779b97f4a7c15ULL + (noise >> 32 << 16);
	bigger.shift = __builtin_clzll(bigger.mask);
	bigger.slots = tsync_alloc(bigger.mask + 1, sizeof(*bigger.slots));
	if (!bigger.slots)
		return -1;
	tsync_for_each_slot(slot, map)
		*tsync_map_slot(&bigger, slot->key) = *slot;
	free(map->slots);
	*map = bigger;
	return 0;
}

/* The slot of @key, which the caller must fill if it is new. NULL on failure. */
static inline struct tsync_map_slot *claim(struct tsync_map *map, u64 key)
{
	struct tsync_map_slot *slot;

	if (unlikely(!map->slots || 2 * map->n > map->mask) && grow_map(map))
		return NULL;
	slot = tsync_map_slot(map, key);
	map->n += !slot->number;
	slot->key = key;
	return slot;
}

int tsync_map_set(struct tsync_map *map, u64 key, void *value)
{
	struct tsync_map_slot *slot = claim(map, key);

	if (!slot)
		return -1;
	slot->value = value;
	return 0;
}

int tsync_map_set_number(struct tsync_map *map, u64 key, u64 number)
{
	struct tsync_map_slot *slot = claim(map, key);

	if (!slot)
		return -1;
	slot->number = number;
	return 0;
}

int tsync_map_add(struct tsync_map *map, u64 key, u64 number)
{
	struct tsync_map_slot *slot;

	if (!number)
		return 0;
	slot = claim(map, key);
	if (!slot)
		return -1;
	slot->number += number;
	return 0;
}
