// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "text.h"

#define REPLACEMENT 0xfffd
#define SAFE_BUFFERS 8
#define SAFE_MAX 1024

/* Returns the size of the character, or 0 if it is not valid UTF-8. */
static size_t decode(const u8 *text, size_t left, u32 *code)
{
	static const u32 least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t size = __builtin_clz(~((u32)*text << 24));

	*code = *text & 0x7f >> size;
	if (!size)
		return 1;
	if (size == 1 || size > 4 || size > left)
		return 0;
	for (size_t i = 1; i < size; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	return *code < least[size] || *code > 0x10ffff || *code >> 11 == 0xd800 >> 11 ? 0 : size;
}

/* Not controls, line separators, marks of direction, or what XML forbids. */
static bool is_printable(u32 code)
{
	return code >= 0x20 && !(code >= 0x7f && code <= 0x9f) && code != 0x61c && code != 0x200e &&
	       code != 0x200f && !(code >= 0x2028 && code <= 0x202e) &&
	       !(code >= 0x2066 && code <= 0x2069) && code != 0xfffe && code != 0xffff;
}

static char *escape(char *to, const char *text, size_t left, bool json)
{
	while (left) {
		u32 code = (u8)*text;
		size_t size = likely(code < 0x80) ? 1 : decode((const u8 *)text, left, &code);

		if (likely(size == 1 && code >= 0x20 && code < 0x7f)) {
			if (code == '\\' || (json && code == '"'))
				*to++ = '\\';
			*to++ = *text;
		} else if (size && is_printable(code)) {
			to = mempcpy(to, text, size);
		} else if (json) {
			to += sprintf(to, "\\u%04x", size ? code : REPLACEMENT);
			size = MAX(size, 1);
		} else {
			to += sprintf(to, "\\x%02x", (u8)*text);
			size = 1;
		}
		text += size;
		left -= size;
	}
	return to;
}

char *tsync_escape(char *to, const char *text, size_t size)
{
	return escape(to, text, size, false);
}

char *tsync_escape_json(char *to, const char *text, size_t size)
{
	return escape(to, text, size, true);
}

const char *tsync_safe(const char *text)
{
	static _Thread_local char buffers[SAFE_BUFFERS][SAFE_MAX * TSYNC_ESCAPE_GROWTH + 1];
	static _Thread_local unsigned int turn;
	char *buffer = buffers[turn++ % SAFE_BUFFERS];

	*tsync_escape(buffer, text, MIN(strlen(text), SAFE_MAX)) = '\0';
	return buffer;
}
