/* SPDX-License-Identifier: GPL-2.0 */
/* What the whole library uses: short types, errors, growing arrays and a hash map. */
#ifndef TSYNC_BASE_H
#define TSYNC_BASE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/cdefs.h>
#include <sys/param.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64; /* %llu on every word size */
typedef __s32 s32;
typedef __s64 s64;

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define noinline __attribute__((__noinline__))

#define TSYNC_LINE 64L /* of the cache */

#define NSEC_PER_USEC 1000LL
#define NSEC_PER_MSEC 1000000LL
#define NSEC_PER_SEC 1000000000LL

/*
 * The library neither prints nor exits. A function that fails returns -1 or NULL,
 * and tsync_error() then says why. That text may quote a recording: escape it.
 */
int tsync_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *tsync_error(void);

/* A long job calls this now and then. It does nothing, unless the program replaces it. */
extern void (*tsync_progress)(const char *job, u64 done, u64 all);

static inline void tsync_progress_end(void)
{
	tsync_progress("", 0, 0);
}

/* calloc() that sets the error. */
void *tsync_alloc(size_t count, size_t size);

/* Zeroed objects that are freed together, each from the start of a line. All zeros is empty. */
struct tsync_pool {
	void *slab; /* starts with the address of the one before */
	size_t size, used;
};

/* Makes room for @size bytes in huge pages, which save page faults and misses in the TLB. */
int tsync_pool_reserve(struct tsync_pool *pool, size_t size);
void *tsync_pool_alloc(struct tsync_pool *pool, size_t size);
void tsync_pool_free(struct tsync_pool *pool);

/* A growing array. All zeros is empty; free() its @at. */
#define TSYNC_VEC(type)         \
	struct {                \
		type *at;       \
		size_t n, room; \
	}

int tsync_grow(void *array, size_t *room, size_t size);

/* Appends a value, and gives 0 or -1. Pointers into the array do not survive it. */
#define tsync_push(vec, ...)                                                                     \
	((vec)->n == (vec)->room && tsync_grow(&(vec)->at, &(vec)->room, sizeof((vec)->at[0])) ? \
		 -1 :                                                                            \
		 ((vec)->at[(vec)->n] = (__VA_ARGS__), (vec)->n++, 0))

/* Appends a pointer to a new object in @pool, and gives it; or NULL. */
#define tsync_push_new(vec, pool)                                        \
	({                                                               \
		__auto_type vec_ = (vec);                                \
		void *new_ = tsync_pool_alloc(pool, sizeof(**vec_->at)); \
		new_ && !tsync_push(vec_, new_) ? new_ : NULL;           \
	})

#define tsync_last(vec) ((vec)->n ? &(vec)->at[(vec)->n - 1] : NULL)

#define tsync_for_each(item, vec) \
	for (__auto_type item = (vec)->at; item && item < (vec)->at + (vec)->n; item++)

/* For an array of pointers: @item is each pointer in turn. */
#define tsync_for_each_ptr(item, vec)                                                       \
	for (__typeof__(**(vec)->at) **item##_slot = (vec)->at, *item;                      \
	     item##_slot && item##_slot < (vec)->at + (vec)->n && (item = *item##_slot, 1); \
	     item##_slot++)

/* For an array of pointers: keeps each @item that meets @condition, in order. */
#define tsync_keep_ptr(vec, item, condition)               \
	do {                                               \
		size_t kept_ = 0;                          \
		tsync_for_each_ptr(item, vec) {            \
			if (condition)                     \
				(vec)->at[kept_++] = item; \
		}                                          \
		(vec)->n = kept_;                          \
	} while (0)

/* Binary search: how many leading items meet @condition, in which @item points to one. */
#define tsync_partition(vec, item, condition)                       \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->n;                  \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			__auto_type item = &(vec)->at[middle_];     \
			if (condition)                              \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

#define tsync_sort(vec, compare) \
	((vec)->n ? qsort((vec)->at, (vec)->n, sizeof((vec)->at[0]), compare) : (void)0)

/* For qsort(). */
#define tsync_compare(a, b) (((a) > (b)) - ((a) < (b)))

/* From numbers to pointers, or to numbers, that are not 0. All zeros is empty; free() its @slots. */
struct tsync_map {
	struct tsync_map_slot {
		u64 key;
		union {
			void *value;
			u64 number;
		};
	} * slots;
	size_t mask, n;
	unsigned int shift;
	u64 multiplier; /* random, so that a recording cannot aim its keys at one slot */
};

/* The slot at which the search for @key starts. */
static inline size_t tsync_map_home(const struct tsync_map *map, u64 key)
{
	return key * map->multiplier >> map->shift;
}

static inline struct tsync_map_slot *tsync_map_slot(const struct tsync_map *map, u64 key)
{
	size_t i = tsync_map_home(map, key);

	while (map->slots[i].key != key && map->slots[i].number)
		i = (i + 1) & map->mask;
	return &map->slots[i];
}

static inline void *tsync_map_get(const struct tsync_map *map, u64 key)
{
	return map->slots ? tsync_map_slot(map, key)->value : NULL;
}

static inline u64 tsync_map_number(const struct tsync_map *map, u64 key)
{
	return map->slots ? tsync_map_slot(map, key)->number : 0;
}

/* GCC drops a call that does nothing but prefetch, unless it is inlined first. */
static __always_inline void tsync_map_prefetch(const struct tsync_map *map, u64 key)
{
	if (map->slots)
		__builtin_prefetch(&map->slots[tsync_map_home(map, key)]);
}

int tsync_map_set(struct tsync_map *map, u64 key, void *value);
int tsync_map_set_number(struct tsync_map *map, u64 key, u64 number);
/* Adds to the number of @key, which starts at 0. */
int tsync_map_add(struct tsync_map *map, u64 key, u64 number);

#define tsync_for_each_slot(slot, map)                           \
	for (const struct tsync_map_slot *slot = (map)->slots;   \
	     slot && slot <= (map)->slots + (map)->mask; slot++) \
		if (slot->number)

#endif
