# SPDX-License-Identifier: GPL-2.0
# What any build of these sources needs, the tests' included.
PACKAGES := jansson libdw libelf libzstd ncursesw zlib
LIBRARY_DIRS := correlate export lib lib/*

# As in the kernel, signed overflow wraps, callbacks ignore parameters and initialisers leave the
# rest zero. No fused multiply-add, so that every architecture computes the same timeline.
TSYNC_CFLAGS := -std=gnu11 -Wall -Wextra -Wno-missing-field-initializers -Wno-unused-parameter \
	-fno-strict-overflow -fno-tree-slp-vectorize -ffp-contract=off -D_GNU_SOURCE= -D_FILE_OFFSET_BITS=64
