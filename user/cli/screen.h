/* SPDX-License-Identifier: GPL-2.0 */
/* A page of text on a terminal, under a title, that can be scrolled and replaced. */
#ifndef TSYNC_SCREEN_H
#define TSYNC_SCREEN_H

#include <stdbool.h>

/* Returns false if the terminal is of no use. */
bool screen_open(void);
/* Does nothing if it is not open. */
void screen_close(void);

/* Takes over @text, whose first line is the title. NULL says that there is none yet. */
void screen_show(char *text);
/* Handles the keys pressed, or if @wait is set all keys to come. Returns false at a quit. */
bool screen_take_keys(bool wait);

#endif
