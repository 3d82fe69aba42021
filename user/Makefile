# SPDX-License-Identifier: GPL-2.0
# Builds tsync and the static tsync-record, in $(O).
O ?= .
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -flto=auto
PACKAGES := jansson libdw libelf libzstd ncursesw zlib

# Signed overflow wraps, as in the kernel; and no fused multiply-add, so that every
# architecture computes the same timeline.
TSYNC_CFLAGS := -std=gnu11 -Wall -Wextra -Wno-missing-field-initializers -fno-strict-overflow \
	-ffp-contract=off -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -MMD -MP

objects = $(patsubst %.c,$(O)/%.o,$(1))
RECORD := $(call objects,$(filter-out record/main.c,$(wildcard record/*.c)))
TOOL := $(call objects,$(wildcard cli/*.c correlate/*.c export/*.c lib/*.c))
ALL := $(RECORD) $(TOOL) $(O)/record/main.o

all: $(O)/tsync $(O)/tsync-record

$(O)/tsync: $(TOOL) $(RECORD)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

$(O)/tsync-record: $(O)/record/main.o $(RECORD)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -o $@ $^

$(TOOL): TSYNC_CFLAGS += $(shell $(PKG_CONFIG) --cflags $(PACKAGES))

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(TSYNC_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

clean:
	$(RM) $(O)/tsync $(O)/tsync-record $(ALL) $(ALL:.o=.d)

-include $(ALL:.o=.d)
.PHONY: all clean
