// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder.h"
#include "series.h"

/* The number in @name, if it is @base with one before its @extension; or else 0. */
static unsigned long long number_of(const char *name, const char *base, const char *extension)
{
	size_t stem = extension - base, digits;

	if (strncmp(name, base, stem) != 0 || name[stem] != '.')
		return 0;
	digits = strspn(name + stem + 1, "0123456789");
	if (digits > 18 || strcmp(name + stem + 1 + digits, extension) != 0)
		return 0;
	return strtoull(name + stem + 1, NULL, 10);
}

static DIR *open_writable(const char *path, const char *base)
{
	char directory[PATH_MAX];
	DIR *listing;

	snprintf(directory, sizeof(directory), "%.*s.", (int)(base - path), path);
	listing = access(directory, W_OK) ? NULL : opendir(directory);
	if (!listing)
		tsync_complain("cannot write beside %s: %m", path);
	return listing;
}

int tsync_series_survey(struct tsync_series *series)
{
	const char *base = basename(series->path);
	const char *extension = strrchr(base, '.') ?: base + strlen(base);
	DIR *listing = open_writable(series->path, base);
	unsigned long long number, last = 0;
	const struct dirent *entry;
	struct stat status;

	if (!listing)
		return -1;
	series->count = 0;
	series->size = 0;
	while ((entry = readdir(listing))) {
		number = number_of(entry->d_name, base, extension);
		if (!number || fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		last = MAX(last, number);
		series->count++;
		series->size += status.st_size;
	}
	closedir(listing);

	if (snprintf(series->next, sizeof(series->next), "%.*s.%llu%s",
		     (int)(extension - series->path), series->path, last + 1,
		     extension) < (int)sizeof(series->next))
		return 0;
	tsync_complain("%s: %s", series->path, strerror(ENAMETOOLONG));
	return -1;
}
