// SPDX-License-Identifier: GPL-2.0
/* Just enough ELF to find a build id without a library. Any user may have written the file. */
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "build_id.h"

#define MAX_SEGMENTS 64
#define MAX_NOTES_SIZE 1024

#define WIDE(file, member) (wide ? (file).elf64.member : (file).elf32.member)

static void search_notes(int fd, off_t offset, size_t size, struct tsync_map_note *note)
{
	char notes[MAX_NOTES_SIZE];
	ssize_t got = pread(fd, notes, size < sizeof(notes) ? size : sizeof(notes), offset);
	Elf32_Nhdr header; /* the same in both classes */

	for (__s64 at = 0, id; at + (__s64)sizeof(header) <= got;
	     at = id + ((header.n_descsz + 3LL) & ~3)) {
		memcpy(&header, notes + at, sizeof(header));
		id = at + (__s64)sizeof(header) + ((header.n_namesz + 3LL) & ~3);
		if (header.n_type == NT_GNU_BUILD_ID && header.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    header.n_descsz <= TSYNC_BUILD_ID_MAX && id + header.n_descsz <= got &&
		    !memcmp(notes + at + sizeof(header), ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
			memcpy(note->build_id, notes + id, header.n_descsz);
			note->build_id_size = header.n_descsz;
		}
	}
}

static void search_segments(int fd, struct tsync_map_note *note)
{
	union {
		Elf32_Ehdr elf32;
		Elf64_Ehdr elf64;
	} file;
	union {
		Elf32_Phdr elf32;
		Elf64_Phdr elf64;
	} segment;
	bool wide;

	if (pread(fd, &file, sizeof(file), 0) != sizeof(file) ||
	    memcmp(file.elf32.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	wide = file.elf32.e_ident[EI_CLASS] == ELFCLASS64;
	for (int i = 0; i < WIDE(file, e_phnum) && i < MAX_SEGMENTS && !note->build_id_size; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  WIDE(file, e_phoff) + (off_t)i * WIDE(file, e_phentsize)) !=
		    sizeof(segment))
			return;
		if (WIDE(segment, p_type) == PT_NOTE)
			search_notes(fd, WIDE(segment, p_offset), WIDE(segment, p_filesz), note);
	}
}

void tsync_read_build_id(const char *path, __u64 inode, struct tsync_map_note *note)
{
	/* O_PATH runs no driver's code, so the file is known to be harmless before it is opened. */
	int fd = -1, handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char own[32];

	if (handle < 0)
		return;
	snprintf(own, sizeof(own), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_ino == inode &&
	    status.st_size)
		fd = open(own, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(handle);
	if (fd < 0)
		return;
	search_segments(fd, note);
	close(fd);
}
