/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The stack of a sample or an overflow. Its PC is a field; its callers, innermost
 * first, are the record's text. Each is a varint: its address, exclusive-or that
 * of the frame before it. A kernel sample's user frames follow its kernel ones.
 */
#ifndef TSYNC_UAPI_FRAMES_H
#define TSYNC_UAPI_FRAMES_H

#include "events.h"
#include "varint.h"

#define TSYNC_MAX_FRAMES 64

struct tsync_frame {
	/* Within the instruction: for a caller, one less than the return address. */
	__u64 address;
	_Bool kernel;
};

/* Always inline, like what it calls: the kernel uses it with user memory open. */
static __always_inline __u8 *tsync_put_caller(__u8 *p, __u64 callee, __u64 caller)
{
	__u64 change = caller ^ callee;
	__le16 word = __cpu_to_le16(change << 2 | 2);

	if (__builtin_expect(change >= 1 << 14, 0))
		return tsync_put_varint(p, change);
	/* Most callers are near. Two bytes, even where one would do, need no measuring. */
	__builtin_memcpy(p, &word, sizeof(word));
	return p + sizeof(word);
}

/*
 * Fills in up to TSYNC_MAX_FRAMES, innermost first, and returns how many. A sample that
 * interrupted a guest has none. It may read a varint's length past the text.
 */
static inline unsigned int tsync_get_frames(const __u64 *fields, const void *text,
					    unsigned int text_size, struct tsync_frame *frames)
{
	const __u8 *p = text, *end = p + text_size;
	__u64 address = tsync_unzigzag(fields[TSYNC_SAMPLE_PC]), change;
	__u64 mode = fields[TSYNC_SAMPLE_MODE];
	__u64 first_user = mode == TSYNC_MODE_USER ? 0 : 1 + fields[TSYNC_SAMPLE_KERNEL_CALLERS];
	unsigned int n = 0;

	if (mode == TSYNC_MODE_GUEST || mode > TSYNC_MODE_IDLE)
		return 0;
	do {
		/* The first frame on each side is where it was interrupted, not a return address. */
		frames[n].address = address - (n && n != first_user);
		frames[n].kernel = n < first_user;
		if (++n == TSYNC_MAX_FRAMES || p == end)
			break;
		p = tsync_get_varint(p, &change);
		address ^= change;
	} while (p <= end);
	return n;
}

#endif
