/* SPDX-License-Identifier: GPL-2.0 */
/* From a sample's frames to functions. A frame gets its true name or none. */
#ifndef TSYNC_SYMBOLS_H
#define TSYNC_SYMBOLS_H

#include "../recording/sample.h"

/* A function, or an address in none. It lasts until tsync_symbols_close(). Its text is untrusted. */
struct tsync_symbol {
	u32 id; /* counts from 1 */
	bool resolved; /* if not, @name is FILE+0xOFFSET, or 0xADDRESS */
	bool kernel;
	const char *name;
	const char *file; /* a path, "[kernel]", "[MODULE]" or "[unknown]" */
};

struct tsync_symbols;

struct tsync_symbols *tsync_symbols_open(const struct tsync_trace *trace);
void tsync_symbols_close(struct tsync_symbols *symbols);

/* Both come before the first stack. A root is searched before this machine's; it is not copied. */
int tsync_symbols_add_root(struct tsync_symbols *symbols, const char *directory);
int tsync_symbols_add_kallsyms(struct tsync_symbols *symbols, const struct tsync_machine *machine,
			       const char *path);

/*
 * Fills in up to TSYNC_MAX_FRAMES, innermost first, for an event that tsync_has_stack().
 * Returns how many, or -1. Mappings change, so give events in the timeline's order.
 */
int tsync_symbols_stack(struct tsync_symbols *symbols, const struct tsync_event *event,
			const struct tsync_symbol **stack);

#endif
