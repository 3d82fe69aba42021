// SPDX-License-Identifier: GPL-2.0
/*
 * Changes come from changes.c, and are all written. What was mapped before they began comes
 * from /proc. That is read at once, while it is there, but it is written only for the
 * processes that turn out to be sampled, or to fork. So is what a process has after it was
 * created, or changed its name, on a CPU that changes.c does not hear.
 */
#include <dirent.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "build_id.h"
#include "changes.h"
#include "mappings.h"
#include "notes.h"
#include "recorder.h"
#include "samples.h"

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define DELETED " (deleted)"

struct process {
	__u32 tgid;
	__u64 raw_ns;
	char *maps; /* its executable lines, until they are written */
	bool stale; /* @maps are to be read when they are wanted */
};

static struct tsync_notes notes = { .kind = TSYNC_PIECE_MAPPINGS };
static void *processes; /* a tsearch() tree */
static bool watching;
static __u64 swept_ns; /* the records still to come are later than this */

static int compare(const void *a, const void *b)
{
	return (int)(((const struct process *)a)->tgid - ((const struct process *)b)->tgid);
}

static void free_process(void *process)
{
	free(((struct process *)process)->maps);
	free(process);
}

static __u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static char *read_executable_maps(__u32 tgid)
{
	char path[32], *line = NULL, *maps = NULL;
	size_t line_room = 0, size;
	FILE *from, *to = NULL;

	snprintf(path, sizeof(path), "/proc/%u/maps", tgid);
	from = fopen(path, "re");
	while (from && getline(&line, &line_room, from) > 0) {
		const char *permissions = strchr(line, ' ');

		if (!permissions || permissions[3] != 'x')
			continue;
		to = to ?: open_memstream(&maps, &size);
		if (to)
			fputs(line, to);
	}
	if (to)
		fclose(to);
	if (from)
		fclose(from);
	free(line);
	return maps;
}

/* A process that cannot be read, or held, only goes without names. */
static void remember(struct process found)
{
	struct process *process = malloc(sizeof(*process)), **held = NULL;

	if (process) {
		*process = found;
		held = tsearch(process, &processes, compare);
	}
	if (!held) {
		free(found.maps);
		free(process);
	} else if (*held != process) {
		free_process(*held);
		*held = process;
	}
}

static void scan(void)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		struct process found = { strtoul(entry->d_name, NULL, 10), now_ns(), NULL };

		found.maps = found.tgid ? read_executable_maps(found.tgid) : NULL;
		if (found.maps)
			remember(found);
	}
	if (proc)
		closedir(proc);
}

/* The first way works for a deleted file and in a container, the second after the process. */
static void find_build_id(struct tsync_change *change)
{
	struct tsync_map_note *note = &change->note;
	__u64 start = __le64_to_cpu(note->start);
	char link[80];

	snprintf(link, sizeof(link), "/proc/%u/map_files/%llx-%llx", __le32_to_cpu(note->tgid),
		 start, start + __le64_to_cpu(note->size));
	tsync_read_build_id(link, change->inode, note);
	if (!note->build_id_size)
		tsync_read_build_id(change->path, change->inode, note);
}

static int write_change(struct tsync_output *output, struct tsync_change *change)
{
	char bytes[TSYNC_BLOCK_SIZE];
	size_t size = strnlen(change->path, sizeof(bytes) - sizeof(change->note));

	/* A file that was replaced may have the same build as its successor, or a copy elsewhere. */
	if (size > strlen(DELETED) && !strcmp(change->path + size - strlen(DELETED), DELETED))
		size -= strlen(DELETED);
	if (change->inode)
		find_build_id(change);
	change->note.path_size = __cpu_to_le16(size);
	memcpy(mempcpy(bytes, &change->note, sizeof(change->note)), change->path, size);
	return tsync_notes_add(&notes, output, bytes, sizeof(change->note) + size);
}

static int write_line(struct tsync_output *output, const struct process *process, const char *line)
{
	struct tsync_change change = { .note = { .raw_ns = __cpu_to_le64(process->raw_ns),
						 .tgid = __cpu_to_le32(process->tgid) } };
	__u64 start, end, offset;
	int path_at = 0;

	if (sscanf(line, "%llx-%llx %*s %llx %*s %llu %n", &start, &end, &offset, &change.inode,
		   &path_at) != 4)
		return 0;
	change.note.start = __cpu_to_le64(start);
	change.note.size = __cpu_to_le64(end - start);
	change.note.offset = __cpu_to_le64(offset);
	change.path = line + path_at;
	return write_change(output, &change);
}

static int write_process(struct tsync_output *output, __u32 tgid)
{
	struct process **found = tfind(&(struct process){ .tgid = tgid }, &processes, compare);
	char *rest, *line;
	int err = 0;

	if (!found)
		return 0;
	if ((*found)->stale)
		**found = (struct process){ tgid, now_ns(), read_executable_maps(tgid) };
	for (rest = (*found)->maps; !err && (line = strsep(&rest, "\n"));)
		err = write_line(output, *found, line);
	free((*found)->maps);
	(*found)->maps = NULL;
	return err;
}

/* An exec shows as a rename. Only the sweeps around a record are known here, not its time. */
static int doubt_processes(struct tsync_output *output, const struct tsync_piece *piece)
{
	struct tsync_records record;

	for (tsync_records_start(&record, piece); tsync_records_next(&record);) {
		struct tsync_change change = { .path = "", .note.change = TSYNC_MAP_UNSEEN };

		if (record.type != TSYNC_EV_RENAME && record.type != TSYNC_EV_NEW_TASK)
			continue;
		change.note.tgid = __cpu_to_le32(record.field[TSYNC_TASK_PID]);
		change.note.raw_ns = __cpu_to_le64(swept_ns);
		change.note.start = __cpu_to_le64(now_ns());
		if (write_change(output, &change))
			return -1;
		remember((struct process){ record.field[TSYNC_TASK_PID], .stale = true });
	}
	return 0;
}

static int write_changes(struct tsync_output *output)
{
	struct tsync_change change;
	bool lost = false;

	while (tsync_changes_next(&change)) {
		lost |= change.note.change == TSYNC_MAP_LOST;
		if (write_change(output, &change) ||
		    write_process(output, __le32_to_cpu(change.note.parent)))
			return -1;
	}
	if (lost) {
		/* What other CPUs reported during the loss may have been undone within it. */
		change = (struct tsync_change){ .path = "",
						.note = { .raw_ns = __cpu_to_le64(now_ns()),
							  .change = TSYNC_MAP_LOST } };
		if (write_change(output, &change))
			return -1;
		tdestroy(processes, free_process);
		processes = NULL;
		scan();
	}
	return tsync_notes_flush(&notes, output);
}

void tsync_mappings_watch(void)
{
	struct stat status;

	if (!stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE) {
		tsync_complain("user functions will have no names: record outside the container");
	} else if (tsync_changes_start()) {
		tsync_complain("user functions will have no names: perf_event_open: %m");
	} else {
		watching = true;
		swept_ns = now_ns();
		scan();
	}
}

int tsync_mappings_add(struct tsync_output *output, const struct tsync_piece *piece)
{
	struct tsync_samples sample;

	if (!watching)
		return 0;
	if (!piece)
		return write_changes(output);
	if (piece->kind == TSYNC_PIECE_WATERMARK) {
		swept_ns = tsync_watermark_ns(piece);
		return write_changes(output);
	}
	if (piece->kind == TSYNC_PIECE_BLOCK && !tsync_changes_hears(__le16_to_cpu(piece->cpu)) &&
	    doubt_processes(output, piece))
		return -1;
	for (tsync_samples_start(&sample, piece); tsync_samples_next(&sample);) {
		if (!sample.frames[sample.nr_frames - 1].kernel &&
		    write_process(output, sample.tgid))
			return -1;
	}
	return 0;
}
