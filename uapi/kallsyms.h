/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* A line of /proc/kallsyms, or of a TSYNC_PIECE_SYMBOLS: "ADDRESS TYPE NAME [MODULE]". */
#ifndef TSYNC_UAPI_KALLSYMS_H
#define TSYNC_UAPI_KALLSYMS_H

#include <linux/types.h>

struct tsync_word {
	const char *text;
	unsigned int size;
};

struct tsync_kallsym {
	__u64 address;
	_Bool is_code;
	struct tsync_word name;
	struct tsync_word module; /* with its brackets; empty for the kernel itself */
};

static inline struct tsync_word tsync_take_word(const char **p, const char *end)
{
	struct tsync_word word = { *p, 0 };

	while (word.text < end && (__u8)*word.text <= ' ')
		word.text++;
	for (*p = word.text; *p < end && (__u8)(**p) > ' '; ++*p)
		word.size++;
	return word;
}

/* False for a hidden address, an assembler's label, or what is no such line. */
static inline _Bool tsync_parse_kallsym(const char *p, const char *end,
					struct tsync_kallsym *symbol)
{
	struct tsync_word address = tsync_take_word(&p, end), type = tsync_take_word(&p, end);

	symbol->name = tsync_take_word(&p, end);
	symbol->module = tsync_take_word(&p, end);
	if (address.size > 16 || type.size != 1 || !symbol->name.size)
		return 0;
	symbol->is_code = (*type.text | ' ') == 't' || (*type.text | ' ') == 'w';
	for (symbol->address = 0; address.size--; address.text++) {
		unsigned int digit = *address.text - '0', letter = (*address.text | ' ') - 'a';

		if (digit > 9 && letter > 5)
			return 0;
		symbol->address = symbol->address << 4 | (digit > 9 ? letter + 10 : digit);
	}
	return symbol->address && *symbol->name.text != '$' && *symbol->name.text != '.';
}

#endif
