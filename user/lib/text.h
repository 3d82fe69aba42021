/* SPDX-License-Identifier: GPL-2.0 */
/* Making untrusted bytes safe to show. Each function returns the end of what it wrote. */
#ifndef TSYNC_TEXT_H
#define TSYNC_TEXT_H

#include "base.h"

/* The most bytes that one byte of input can become. */
#define TSYNC_ESCAPE_GROWTH 6

/*
 * Printable UTF-8 passes. Any other byte, with controls and the marks that reorder
 * text, becomes \xNN, and a backslash two. The result is valid UTF-8.
 */
char *tsync_escape(char *to, const char *text, size_t size);

/* The inside of a JSON string. Invalid UTF-8 becomes U+FFFD. */
char *tsync_escape_json(char *to, const char *text, size_t size);

/* tsync_escape() for a C string, cut to fit one of a few buffers that are used in turn. */
const char *tsync_safe(const char *text);

#endif
