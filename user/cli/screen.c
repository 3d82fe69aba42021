// SPDX-License-Identifier: GPL-2.0
#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "screen.h"

static SCREEN *screen;
static char *page;
static int first_line;

bool screen_open(void)
{
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return false;
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	curs_set(0);
	return true;
}

void screen_close(void)
{
	if (screen) {
		endwin();
		delscreen(screen);
	}
	free(page);
	screen = NULL;
	page = NULL;
}

static const char *next_line(const char *line)
{
	line += strcspn(line, "\n");
	return line + !!*line;
}

static void draw_line(int row, const char *line, attr_t look)
{
	mvaddnstr(row, 0, line, MIN((int)strcspn(line, "\n"), COLS));
	mvchgat(row, 0, -1, look, 0, NULL);
}

static void draw(void)
{
	const char *title = page ?: "Measuring...", *line = next_line(title);
	int lines = 0;

	for (const char *each = line; *each; each = next_line(each))
		lines++;
	first_line = MAX(MIN(first_line, lines - (LINES - 1)), 0);
	for (int i = 0; i < first_line; i++)
		line = next_line(line);

	erase();
	draw_line(0, title, A_REVERSE);
	for (int row = 1; row < LINES && *line; row++, line = next_line(line))
		draw_line(row, line, *line == ' ' || *line == '\n' ? A_NORMAL : A_BOLD);
	refresh();
}

void screen_show(char *text)
{
	free(page);
	page = text;
	draw();
}

bool screen_take_keys(bool wait)
{
	int key;

	nodelay(stdscr, !wait);
	while ((key = getch()) != ERR) {
		if (key == 'q' || key == 'Q')
			return false;
		first_line += (key == KEY_DOWN || key == 'j') - (key == KEY_UP || key == 'k');
		first_line += ((key == KEY_NPAGE || key == ' ') - (key == KEY_PPAGE)) * (LINES - 2);
		first_line = key == KEY_HOME ? 0 : first_line;
		draw();
	}
	return true;
}
